"""The SDKs' own checks of a message's shape. They run offline: no client is made and no key is read.

Each SDK is imported on first use, since that takes seconds.
"""

import json
from functools import cache

from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic_core import SchemaValidator, core_schema


def sdk_faults(messages, format):
    """One line for each message that the format's SDK refuses."""
    check = _checker(format)
    return [complaint for message in messages if (complaint := check(message))]


def message_type(format):
    """The union of TypedDicts that a request's list holds. A beta union includes the stable one."""
    if format == "anthropic":
        from anthropic.types.beta import BetaMessageParam

        return BetaMessageParam
    if format == "responses":
        from openai.types.beta import BetaResponseInputItemParam

        return BetaResponseInputItemParam
    from openai.types.chat import ChatCompletionMessageParam

    return ChatCompletionMessageParam


@cache
def converse_message_shape():
    from botocore.loaders import Loader
    from botocore.model import ServiceModel

    # Without the default paths, nothing in the user's ~/.aws is read.
    loader = Loader(extra_search_paths=[Loader.BUILTIN_DATA_PATH], include_default_search_paths=False)
    return ServiceModel(loader.load_service_model("bedrock-runtime", "service-2")).shape_for("Message")


@cache
def _checker(format):
    if format == "bedrock":
        from botocore.validate import ParamValidator

        shape = converse_message_shape()
        return lambda message: ParamValidator().validate(message, shape).generate_report().replace("\n", "; ")
    if format == "gemini":
        from google.genai.types import Content

        return _complaining(lambda message: Content.model_validate_json(json.dumps(message)))
    adapter = TypeAdapter(list[message_type(format)], config=ConfigDict(arbitrary_types_allowed=True))
    # Chat adapters add fields of their own. The other two APIs refuse unknown fields.
    validator = SchemaValidator(_eager(adapter.core_schema, "allow" if format == "openai" else "forbid"))
    return _complaining(lambda message: validator.validate_python([message], strict=True))


def _eager(schema, extra):
    """A pydantic schema with lists for iterables, whose items are otherwise checked only when read."""
    if isinstance(schema, list | tuple):
        return type(schema)(_eager(entry, extra) for entry in schema)
    if not isinstance(schema, dict):
        return schema
    if schema.get("type") == "model":
        # The unions also list response models, which would take any dict with the right keys.
        return core_schema.is_instance_schema(schema["cls"], ref=schema.get("ref"))
    schema = {key: _eager(value, extra) for key, value in schema.items()}
    if schema.get("type") == "generator":
        schema["type"] = "list"
    if schema.get("type") == "typed-dict":
        schema["extra_behavior"] = extra
    return schema


def _complaining(validate):
    def check(message):
        try:
            validate(message)
        except ValidationError as error:
            return _likeliest_cause(error.errors(include_url=False, include_input=False))
        return None

    return check


def _likeliest_cause(errors):
    """The deepest error outside the union members that have another `type` or `role`."""
    other_members = {
        error["loc"][:-1]
        for error in errors
        if error["type"] == "literal_error" and error["loc"][-1] in ("type", "role")
    }
    likely = [
        error
        for error in errors
        if not any(error["loc"][:end] in other_members for end in range(len(error["loc"])))
        and error["type"] != "is_instance_of"
    ]
    cause = max(likely or errors, key=lambda error: len(error["loc"]))
    path = ".".join(str(step) for step in cause["loc"] if "[" not in str(step))
    return f"{path}: {cause['msg']}"
