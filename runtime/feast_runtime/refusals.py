"""Answer 403 where a permission refuses a request to the registry's REST API.

The fault, in Feast 0.58 to 0.69: some routes, such as those of datasets and of popular tags, turn any error into 500.
"""

from __future__ import annotations

from typing import Any

from fastapi import HTTPException
from feast.errors import FeastPermissionError

from . import Function
from .corrections import correction


@correction("fastapi.routing", "run_endpoint_function")
async def keep_status(original: Function, **call: Any) -> Any:
    try:
        return await original(**call)
    except HTTPException as error:
        if isinstance(refusal := error.__context__, FeastPermissionError):
            raise refusal from None
        raise
