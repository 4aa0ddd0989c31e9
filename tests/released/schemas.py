"""Finds the changes to an OpenAPI document or a JSON schema that would break an old program."""

LOWER_LIMITS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
UPPER_LIMITS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")


def openapi_breaks(old, new):
    """One line for each thing that the old document offers and the new one does not."""
    old_paths, new_paths = (inlined(spec["paths"], spec) for spec in (old, new))
    return [
        fault
        for path, operations in old_paths.items()
        for method, operation in operations.items()
        for fault in _operation_breaks(
            operation, new_paths.get(path, {}).get(method), f"{method.upper()} {path}"
        )
    ]


def inlined(node, document, within=()):
    """The node with each `$ref` replaced by what it names, so that schemas may be renamed.

    A schema that holds itself, as a filter's `not` does, is any object there.
    """
    if isinstance(node, list):
        return [inlined(child, document, within) for child in node]
    if not isinstance(node, dict):
        return node
    if "$ref" not in node:
        return {key: inlined(child, document, within) for key, child in node.items()}
    if node["$ref"] in within:
        return {"type": "object"}
    target = document
    for step in node["$ref"].split("/")[1:]:
        target = target[step]
    beside = {key: value for key, value in node.items() if key != "$ref"}
    return inlined(target | beside, document, (*within, node["$ref"]))


def _operation_breaks(old, new, where):
    if new is None:
        yield f"{where}: removed"
        return
    yield from schema_breaks(_inputs(old), _inputs(new), where, is_input=True)
    for status, response in old["responses"].items():
        if status not in new["responses"]:
            yield f"{where} {status}: removed"
            continue
        before, after = _by_media_type(response), _by_media_type(new["responses"][status])
        yield from schema_breaks(before, after, f"{where} {status}", is_input=False)


def _inputs(operation):
    """An operation's parameters and body, as the fields of one object."""
    inputs = {f"{p['in']} {p['name']}": p for p in operation.get("parameters", [])}
    if body := operation.get("requestBody"):
        inputs["body"] = body | {"schema": _by_media_type(body)}
    return {
        "properties": {name: given["schema"] for name, given in inputs.items()},
        "required": [name for name, given in inputs.items() if given.get("required")],
    }


def _by_media_type(message):
    content = message.get("content", {})
    return {"properties": {kind: media.get("schema", {}) for kind, media in content.items()}}


def schema_breaks(old, new, where, *, is_input):
    """An input must take all that it took. An output must keep its fields and their types."""
    # service/api/openapi.py says why a body's defaults are under another keyword.
    default = new.get("default", new.get("x-default"))
    if is_input and "default" in old and default != old["default"]:
        yield f"{where}: the default is no longer {old['default']}"
    # Each form of an old input needs a new one; each form of a new output needs an old one.
    needing, offered = (old, new) if is_input else (new, old)
    for form in _forms(needing):
        matches = [other for other in _forms(offered) if _covers(other, form)]
        pairs = [(form, other) if is_input else (other, form) for other in matches]
        faults = [list(_form_breaks(*pair, where, is_input)) for pair in pairs]
        change = "no longer takes" if is_input else "may now be"
        yield from min(faults, key=len, default=[f"{where}: {change} {form.get('type')}"])


def _forms(schema):
    return [form for s in schema["anyOf"] for form in _forms(s)] if "anyOf" in schema else [schema]


def _covers(wide, narrow):
    types = wide.get("type"), narrow.get("type")
    return types[0] in (None, types[1]) or types == ("number", "integer")


def _form_breaks(old, new, where, is_input):
    if _choices(new) and (lost := [v for v in _choices(old) if v not in _choices(new)]):
        yield f"{where}: lost the values {lost}"
    was_required, is_required = set(old.get("required", ())), set(new.get("required", ()))
    if is_input:
        yield from (f"{where}.{name}: now required" for name in is_required - was_required)
        yield from (f"{where}: {limit} is tighter" for limit in _tightened(old, new))
    else:
        yield from (f"{where}.{name}: may now be absent" for name in was_required - is_required)

    for name, field in old.get("properties", {}).items():
        if (now := new.get("properties", {}).get(name)) is None:
            yield f"{where}.{name}: removed"
        else:
            yield from schema_breaks(field, now, f"{where}.{name}", is_input=is_input)
    for key in ("items", "additionalProperties", "propertyNames"):
        if isinstance(old.get(key), dict) and isinstance(new.get(key), dict):
            yield from schema_breaks(old[key], new[key], f"{where}[]", is_input=is_input)


def _choices(schema):
    return [schema["const"]] if "const" in schema else schema.get("enum", [])


def _tightened(old, new):
    for limit in filter(new.__contains__, LOWER_LIMITS):
        if limit not in old or new[limit] > old[limit]:
            yield limit
    for limit in filter(new.__contains__, UPPER_LIMITS):
        if limit not in old or new[limit] < old[limit]:
            yield limit
    if "pattern" in new and new["pattern"] != old.get("pattern"):
        yield "pattern"
    if _choices(new) and not _choices(old):
        yield "enum"
    if new.get("additionalProperties") is False and old.get("additionalProperties") is not False:
        yield "additionalProperties"
