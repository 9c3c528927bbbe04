"""The commands, each with its options and the function that does its work."""

from swar._cli import signatures
from swar._io.command_line import add_command, new_app

app = new_app("Find which columns of a table matter, and which dimensions of an action.")
add_command(app, signatures.DemoOptions, "swar._cli.demo:demo")
add_command(app, signatures.SelectOptions, "swar._cli.select:select")
add_command(app, signatures.CompareOptions, "swar._cli.compare:compare")
add_command(app, signatures.ActionsOptions, "swar._cli.actions:actions")
add_command(app, signatures.TrainOptions, "swar._cli.train:train")
