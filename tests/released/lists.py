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
        now, then = (_lasting(side, golden) for side in (item, before))
        for field in then:
            if now[field] != then[field]:
                return f"{field} of {item['item_id']} is {now[field]}, and was {then[field]}"
        if not set(before["streams"]) <= set(item["streams"]):
            return f"streams of {item['item_id']} is {item['streams']}, and was {before['streams']}"
    return None


def changed_lists(http, goldens):
    """Send each golden list's request, and describe every answer that differs."""
    changes = []
    for golden in goldens:
        if change := difference(golden, post(http, golden["path"], **golden["body"])):
            changes.append(f"{golden['path']} {golden['body']}: {change}")
    return changes


def _lasting(item, golden):
    """The fields of an item that must not change.

    Outside the learned ranker, 185e438's pool was as short as the list, and today's is wider. So
    more streams may have found an item, and its lead over the pool may hang on another product.
    """
    reason = item.get("reason") or {}
    fields = {name: item[name] for name in ("item_id", "source", "is_cold")}
    fields["reason's signals"] = reason.get("signals")
    if golden["body"].get("merge") != "confidence" or golden["model"] == "auto":
        fields["streams"] = item["streams"]
    by_text_alone = {entry["source"] for entry in golden["items"]} <= {"recformer", "text"}
    if golden["model"] == "auto" and not by_text_alone:
        fields["reason's item"] = reason.get("item_id")
    return fields


def _kept(item):
    return {field: item.get(field) for field in (*ITEM_FIELDS, "score")}
