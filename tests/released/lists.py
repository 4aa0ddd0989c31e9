"""Golden lists: what is kept of an answer, and when a later answer counts as the same."""

from tests.service.calls import post

ITEM_FIELDS = ("item_id", "source", "streams", "is_cold", "reason")
NEAR_TIE = 1e-4  # recorded scores this close may change places on another processor
RUNNERS_UP = 5  # places past the end of a list that are searched for ties with its last item


def record_list(http, path, body):
    """The request with its answer, and the items that only just missed the list."""
    answer = post(http, path, **body)
    items = [_kept(item) for item in answer["items"]]
    listed = {item["item_id"] for item in items}
    longer = post(http, path, **body | {"k": body["k"] + RUNNERS_UP})["items"]
    return {
        "path": path,
        "body": body,
        "model": answer["model"],
        "unknown_items": answer["unknown_items"],
        "items": items,
        "runners_up": [_kept(item) for item in longer if item["item_id"] not in listed],
    }


def difference(golden, answer):
    """The first way in which an answer departs from a golden list, or None.

    The answer's own scores are never read, since their scale is no part of the contract.
    """
    for field in ("model", "unknown_items"):
        if answer[field] != golden[field]:
            return f"{field} is {answer[field]}, and was {golden[field]}"
    ids, golden_ids = ([item["item_id"] for item in side["items"]] for side in (answer, golden))
    if not len(golden_ids) == len(ids) == len(set(ids)):
        return f"the list is {ids}, and was {golden_ids}"
    known = {item["item_id"]: item for item in golden["items"] + golden["runners_up"]}
    for place, (item, in_place) in enumerate(zip(answer["items"], golden["items"], strict=True), 1):
        before = known.get(item["item_id"])
        if before is None or abs(before["score"] - in_place["score"]) > NEAR_TIE:
            return f"from place {place}, the list is {ids}, and was {golden_ids}"
        for field in ITEM_FIELDS:
            if item.get(field) != before[field]:
                return f"{field} of {item['item_id']} is {item.get(field)}, and was {before[field]}"
    return None


def changed_lists(http, goldens):
    """Send each golden list's request, and describe every answer that differs."""
    changes = []
    for golden in goldens:
        if change := difference(golden, post(http, golden["path"], **golden["body"])):
            changes.append(f"{golden['path']} {golden['body']}: {change}")
    return changes


def _kept(item):
    return {field: item.get(field) for field in (*ITEM_FIELDS, "score")}
