import numpy as np

from models.training.prepare import prepare
from models.training.recounting import without_own_visits
from tests.models.drifting import drifting_shop


def test_most_examples_are_asked_of_counts_that_lack_their_own_visit():
    data = prepare(drifting_shop(300), exclude_seen="none").fitting
    parts = list(without_own_visits(data, data.validation))
    asked = sorted(example.user for _, part in parts for example in part)
    assert asked == sorted(example.user for example in data.validation)
    for known, part in parts[:-1]:
        users = [example.user for example in part]
        assert known.log.users.tolist() == data.log.users[~np.isin(data.log.users, users)].tolist()
        assert len(known.log) > 0.85 * len(data.log)
    assert parts[-1][0] is data and len(parts[-1][1]) < len(asked) / 5


def test_a_protocol_whose_bundle_knows_each_history_keeps_them_all():
    data = prepare(drifting_shop(300), holdout="last-event", exclude_seen="none").fitting
    ((known, part),) = without_own_visits(data, data.validation)
    assert known is data and part is data.validation
