"""Prints docs/commands.md from the commands' own help: python docs/make_commands.py"""

from click.testing import CliRunner

from sentcnn.cli import main

print("# Commands\n")
print("Generated from `--help-all` by `python docs/make_commands.py > docs/commands.md`.")
for name in main.commands:
    shown = CliRunner().invoke(main, [name, "--help-all"], terminal_width=100).stdout
    print(f"\n## {name}\n\n```text\n{shown}```")
