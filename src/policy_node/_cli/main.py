"""`policyctl VERB`. A verb is a module in the entry-point group `policy_node.verbs`.

Its docstring is its help, and it has `add_arguments(parser)` and `run(arguments) -> int`.
"""

import json
import logging
import sys
from argparse import ArgumentParser

from policy_node import _plugins
from policy_node.errors import PolicyNodeError


def _parser(wanted: str) -> ArgumentParser:
    parser = ArgumentParser(prog="policyctl", description="The same as `ros2 policy`.")
    verbs = parser.add_subparsers(metavar="VERB", required=True)
    names = _plugins.registered("verbs")
    for name in [wanted] if wanted in names else names:
        try:
            module = _plugins.load("verbs", name)
        except PolicyNodeError as error:
            if name == wanted:
                raise
            verbs.add_parser(name, help=f"unavailable: {error}".replace("%", "%%"))
            continue
        verb = verbs.add_parser(
            name, help=module.__doc__.split("\n")[0], description=module.__doc__
        )
        module.add_arguments(verb)
        verb.set_defaults(run=module.run)
    return parser


def main(words: list[str]) -> int:
    logging.basicConfig(format="%(levelname)s: %(message)s")
    logging.getLogger("policy_node").setLevel(logging.INFO)
    try:
        arguments = _parser(words[0] if words else "").parse_args(words or ["--help"])
        return int(arguments.run(arguments))
    except PolicyNodeError as error:
        if "--json" in words:
            print(json.dumps({"ok": False, "class": error.failure, "error": str(error)}))
        print(f"error ({error.failure}): {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
