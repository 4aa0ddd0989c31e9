"""The manual's examples run, and its table of settings is the code's."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from service.settings import Settings
from tests.service.calls import bearer, in_process, post
from tests.service.servers import KEY, TOKEN_SECRET, environment

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(scope="module")
def guarded(artifacts, tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    with in_process(artifacts, folder, secret_key=KEY, token_secret=TOKEN_SECRET) as http:
        yield http


@pytest.mark.parametrize(
    ("language", "command"),
    [("python", [sys.executable]), ("js", ["node", "--input-type=module"]), ("php", ["php"])],
)
def test_the_token_examples_sign_valid_tokens(guarded, language, command):
    if shutil.which(command[0]) is None:
        pytest.skip(f"{command[0]} is not installed")
    (code,) = re.findall(rf"```{language}\n(.*?)```", (DOCS / "access.md").read_text("utf-8"), re.S)
    env = environment({"TANDEM_TOKEN_SECRET": TOKEN_SECRET})
    token = subprocess.check_output(command, input=code, env=env, text=True).strip()
    assert post(guarded, "/recommend", bearer(token), user_id="u-7")["items"]


def test_the_curl_examples_are_answered(guarded):
    pattern = r"curl localhost:8000(\S+) -H '(.*?): (.*?)'[\s\\]+-d '(.*?)'"
    examples = re.findall(pattern, (DOCS / "api.md").read_text("utf-8"), re.S)
    assert len(examples) >= 6
    for path, header, value, body in examples:
        assert guarded.post(path, content=body, headers={header: value}).status_code == 200


def test_every_setting_is_listed_with_its_default():
    rows = re.findall(
        r"\| `TANDEM_(\w+)` \| `?(.*?)`? ?\|", (DOCS / "settings.md").read_text("utf-8")
    )
    listed = {name.lower(): default for name, default in rows}
    for name, field in Settings.model_fields.items():
        default = "" if field.default in (None, []) else str(field.default)
        assert listed[name] == (default.lower() if field.annotation is bool else default)


@pytest.mark.parametrize("page", [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))])
def test_links_lead_to_a_page_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.is_file(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
