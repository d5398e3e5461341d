"""The config's JSON Schema: pydantic's own, with the short forms that the validators take."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from docs.reference.docstrings import described_keys, op_classes, summary_of
from pipeline.config.model import INFER, Config
from pipeline.config.splits import METHODS
from pipeline.input.readers import FORMATS
from transforms.columns import TYPES
from transforms.options import OneOf, Options

Schema = dict[str, Any]

TEXT: Schema = {"type": ["string", "number"]}


def any_of(*choices: Schema) -> Schema:
    return {"anyOf": list(choices)}


def one_or_list(item: Schema) -> Schema:
    return any_of(item, {"type": "array", "items": item})


class ConfigSchema(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def sort(self, value: Any, parent_key: str | None = None) -> Any:
        return value

    def str_schema(self, schema: Any) -> Schema:
        return dict(TEXT)

    def function_plain_schema(self, schema: Any) -> Schema:
        return {"type": "string"}

    def function_after_schema(self, schema: Any) -> Schema:
        validator = schema["function"]["function"]
        if isinstance(validator, OneOf):
            return {"enum": list(validator.table)}
        return super().function_after_schema(schema)

    def function_before_schema(self, schema: Any) -> Schema:
        """Adds what each validator expands to the form that it gives."""
        full = super().function_before_schema(schema)
        match schema["function"]["function"].__name__:
            case "as_list" | "_listed":
                return any_of(full["items"], full)
            case "_spelt":
                return {"type": ["string", "number", "boolean", "null"]}
            case "as_pairs":
                return any_of(one_or_list(TEXT), full)
            case "_as_table":
                return any_of(one_or_list(TEXT), full)
            case "_chain":
                return any_of({"const": INFER}, one_or_list(self._any_op()))
            case "parse_split":
                return self._of(METHODS["last"])  # It has the keys of all methods.
        return full

    def model_schema(self, schema: Any) -> Schema:
        options = schema["cls"]
        found = super().model_schema(schema)
        found |= {"description": summary_of(options), "additionalProperties": False}
        for name, meaning in described_keys(options).items():
            found["properties"][name]["description"] = meaning
        return found

    def _of(self, options: type[Options]) -> Schema:
        options.model_rebuild()
        return self.generate_inner(options.__pydantic_core_schema__)

    def _any_op(self) -> Schema:
        ops = list(op_classes().values())
        with_options = [
            {"allOf": [{"properties": {"op": {"const": name}}}, self._of(op)]} for name, op in ops
        ]
        return any_of({"enum": list(dict(ops))}, *with_options)


def config_schema() -> Schema:
    """Returns the whole schema."""
    schema = Config.model_json_schema(schema_generator=ConfigSchema)
    sections, keys = schema["$defs"], schema["properties"]
    for section in "Input", "Join", "Table":
        sections[section]["properties"]["format"]["anyOf"][0] = {"enum": list(FORMATS)}
    sections["LastSplit"]["properties"]["method"] |= {"enum": list(METHODS)}
    tables = (sections[name]["properties"] for name in ("Join", "Table"))
    for columns in (table["columns"] for table in [keys, *tables]):
        columns["additionalProperties"] = any_of({"enum": list(TYPES)}, {"$ref": "#/$defs/Column"})
    keys["label"]["anyOf"] = [
        one_or_list(any_of(TEXT, {"$ref": "#/$defs/Label"})),
        {"type": "null"},
    ]
    return {"$schema": ConfigSchema.schema_dialect, **schema, "title": "Recordmill's config"}
