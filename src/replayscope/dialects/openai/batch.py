"""A row of OpenAI's batch results."""

from replayscope.core.json_values import Object


def batch_body(row: Object) -> Object | None:
    """The reply or the error in it, or None if it is no such row."""
    if "custom_id" not in row or not {"response", "error"} & row.keys():
        return None
    response = row.get("response")
    body = response.get("body") if isinstance(response, dict) else None
    return (
        body
        if isinstance(body, dict)
        else {"error": row.get("error") or {"message": "no response"}}
    )
