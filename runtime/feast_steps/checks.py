"""Ask a store what a client would, and look at the values."""

from __future__ import annotations

from typing import Any

from .report import StepError, failing_as


def call_functions(store: Any) -> None:
    """Call each on-demand function as a server would load it, on sample input.

    Feast 0.66 rebuilds a function from its text alone. One that uses an import or a constant of its module passes
    `feast apply`, and fails on each request.
    """
    with failing_as("the on-demand feature views cannot be loaded from the registry"):
        views = store.list_on_demand_feature_views()
    for view in views:
        with failing_as(f"the function of on-demand feature view {view.name} fails as a server would load it"):
            view.infer_features()


def run_checks(store: Any, checks: list[dict[str, Any]]) -> None:
    for index, check in enumerate(checks):
        name, entities = f"release.checks[{index}]", check["entities"]
        with failing_as(f"{name} got no answer"):
            features = check.get("features") or store.get_feature_service(check["featureService"])
            answer = store.get_online_features(features, dict(entities), full_feature_names=True).to_dict()
        nulls = [
            f"{column.replace('__', ':', 1)} is null for {_row(entities, values.index(None))}"
            for column, values in answer.items()
            if column not in entities and None in values
        ]
        if nulls and not check.get("allowNull"):
            raise StepError(
                f"{name} failed: {'; '.join(nulls)}. Check the view's source and release.materializeFrom, or set "
                "allowNull"
            )


def _row(entities: dict[str, list[Any]], index: int) -> str:
    return ", ".join(f"{key}={values[index]}" for key, values in entities.items())
