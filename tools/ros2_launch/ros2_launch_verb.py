"""`ros2 launch` for the private environment: the usual arguments, on the real `launch` package."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ros2cli.command import CommandExtension


class LaunchCommand(CommandExtension):
    """Run a launch file."""

    def add_arguments(self, parser: ArgumentParser, cli_name: str) -> None:
        flags = {
            ("-n", "--noninteractive"): "pass signals on to the processes, as without a terminal",
            ("-d", "--debug"): "log the launch system's own steps",
            ("-p", "--print", "--print-description"): "print the description and exit",
            ("-s", "--show-args", "--show-arguments"): "list the file's arguments and exit",
            ("-a", "--show-all-subprocesses-output"): "show every process's output",
        }
        for names, text in flags.items():
            parser.add_argument(*names, action="store_true", help=text)
        parser.add_argument("--launch-prefix", help="a command to put before each executable")
        parser.add_argument("--launch-prefix-filter", help="a pattern for which ones get it")
        parser.add_argument("target", metavar="PACKAGE|FILE")
        parser.add_argument("rest", nargs="*", metavar="[FILE] NAME:=VALUE")

    def main(self, *, parser: ArgumentParser, args: Namespace) -> int | str:
        import os
        import sys

        import launch
        from launch.launch_description_sources import AnyLaunchDescriptionSource

        words = list(args.rest)
        path = Path(args.target)
        if not path.is_file():
            path = _find(args.target, words.pop(0) if words else "")
        source = AnyLaunchDescriptionSource(str(path))
        if args.print or args.show_args:
            description = source.get_launch_description(launch.LaunchContext())
            if args.print:
                print(launch.LaunchIntrospector().format_launch_description(description))
            else:
                _show(description.get_launch_arguments())
            return 0

        values = {}
        for word in words:
            name, _, value = word.partition(":=")
            if not (name and value):
                return f"malformed launch argument '{word}', expected format '<name>:=<value>'"
            values[name] = value
        if args.launch_prefix:
            values["launch-prefix"] = args.launch_prefix
        if args.launch_prefix_filter:
            values["launch-prefix-filter"] = args.launch_prefix_filter
        if args.show_all_subprocesses_output:
            os.environ["OVERRIDE_LAUNCH_PROCESS_OUTPUT"] = "both"

        service = launch.LaunchService(
            argv=words,
            noninteractive=args.noninteractive or not sys.stdin.isatty(),
            debug=args.debug,
        )
        include = launch.actions.IncludeLaunchDescription(source, launch_arguments=values.items())
        service.include_launch_description(launch.LaunchDescription([include]))
        return service.run()


def _find(package: str, name: str) -> Path:
    from ament_index_python import PackageNotFoundError, get_package_share_path

    try:
        files = sorted(get_package_share_path(package).rglob("*launch.*"))
    except (PackageNotFoundError, ValueError):
        raise RuntimeError(f"'{package}' is neither a package nor a file") from None
    files = [path for path in files if path.suffix != ".pyc"]
    for path in files:
        if path.name == name:
            return path
    names = ", ".join(path.name for path in files)
    raise RuntimeError(f"package '{package}' has no launch file '{name}'; it has: {names}")


def _show(arguments: list) -> None:
    print("Arguments (pass arguments as '<name>:=<value>'):")
    for argument in arguments:
        print(f"\n    '{argument.name}':\n        {argument.description}")
        if argument.default_value is not None:
            default = " + ".join(part.describe() for part in argument.default_value)
            print(f"        (default: {default})")
