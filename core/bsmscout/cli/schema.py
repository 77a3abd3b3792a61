"""`bsmscout schema`."""

from bsmscout.cli.terminal import say


def schema() -> None:
    """Print the JSON Schema of a manifest, for completion in an editor.

    Save it with `bsmscout schema > bsmscout.schema.json`, and start a manifest with `#:schema ./bsmscout.schema.json`.
    """
    import json

    from bsmscout.display import displaying
    from bsmscout.manifest.jsonschema import manifest_schema
    from bsmscout.registry import Registry

    with displaying(True):
        made = manifest_schema(Registry())
    say(json.dumps(made, indent=1))
