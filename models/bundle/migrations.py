"""Reading the manifests of earlier formats. A bundle's files are never changed."""

from typing import Any

# Format 1 listed only the models that a request may name, and kept two models' files at the top.
_FORMAT_1_FILES = {
    "rules": "rules/config.json",
    "recformer": "recformer/config.json",
    "tfidf": "words.safetensors",
    "eager": "eager/config.json",
    "s3rec": "s3rec/config.json",
    "member": "member/config.json",
    "dymus": "dymus/config.json",
    "dymus_plus": "dymus_plus/config.json",
    "baskets": "baskets/config.json",
    "popular": "popularity.safetensors",
}


def migrated(manifest: dict[str, Any]) -> dict[str, Any]:
    """A stored manifest with the fields that today's format has."""
    if manifest["format"] > 1:
        return manifest
    files = manifest.get("checksums", {})
    folders = {
        model: file.rpartition("/")[0] for model, file in _FORMAT_1_FILES.items() if file in files
    }
    return manifest | {"folders": folders}
