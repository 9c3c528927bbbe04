"""The commands, each with its options and the function that does its work."""

from pulse._cli import agent_signatures, signatures
from swar._io.command_line import add_command, new_app

app = new_app("Find which earlier events, at which delays, predict an outcome.")
add_command(app, signatures.DiscoverOptions, "pulse._cli.discover:discover")
add_command(app, signatures.ForecastOptions, "pulse._cli.forecast:forecast")
add_command(app, signatures.PredictOptions, "pulse._cli.predict:predict")
add_command(app, signatures.GraphOptions, "pulse._cli.graph:graph")
add_command(app, agent_signatures.MazeOptions, "pulse._cli.maze:maze")
add_command(app, agent_signatures.TrainOptions, "pulse._cli.train:train")
add_command(app, signatures.DemoOptions, "pulse._cli.demo:demo")
add_command(app, signatures.SampleOptions, "pulse._cli.sample:sample")
