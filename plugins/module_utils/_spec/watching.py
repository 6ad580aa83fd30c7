from .models.extensions import Check
from .store import Store


def probe_checks(store: Store) -> list[Check]:
    return store.probe_checks
