"""usage: validate.py FILE...    Checks each file against the schema of its format and version."""

import json
import sys
from pathlib import Path

from jsonschema import Draft202012Validator

SCHEMA_DIRECTORY = Path(__file__).parents[2] / "resources" / "schemas"


def find_schema_errors(path: Path) -> list[str]:
    document = json.loads(path.read_text(encoding="utf-8"))
    name = f"{document['format'].removeprefix('placelens-')}-{document['version']}.schema.json"
    schema = json.loads((SCHEMA_DIRECTORY / name).read_text(encoding="utf-8"))
    Draft202012Validator.check_schema(schema)
    return [
        f"{path}: {error.json_path}: {error.message[-300:]} (resources/schemas/{name})"
        for error in Draft202012Validator(schema).iter_errors(document)
    ]


if __name__ == "__main__":
    errors = [error for argument in sys.argv[1:] for error in find_schema_errors(Path(argument))]
    sys.exit("\n".join(errors[:20]) if errors else 0)
