"""`pulse sample`. The tutorials check what is found in its logs."""

from pathlib import Path

FLEET = ["fleet/logs/errors.csv", "fleet/logs/failures.csv", "--episode", "pump", "--time", "time", "--step", "1D"]


def test_a_users_file_is_not_replaced(run_pulse):
    Path("fleet/logs").mkdir(parents=True)
    Path("fleet/logs/sensors.csv").write_text("mine")
    status, _, err = run_pulse("sample", "fleet")
    assert status == 1
    assert "fleet/logs/sensors.csv exists already" in err
    assert [path.read_text() for path in Path("fleet").rglob("*.csv")] == ["mine"]


def test_a_column_of_rare_events_as_the_target_gets_a_hint(run_pulse):
    run_pulse("sample", "fleet")
    hint = "the rules tell which value comes, not whether one does"
    assert hint in run_pulse("discover", *FLEET, "--horizon", "5", "--target", "failure")[2]
    assert hint not in run_pulse("discover", *FLEET, "--horizon", "5", "--target", "failure=seal")[2]


def test_a_glob_of_the_logs_may_take_in_the_attributes(run_pulse):
    run_pulse("sample", "fleet")
    question = [*FLEET, "--attributes", "fleet/pumps.csv", "--horizon", "5", "--target", "failure=motor"]
    plain = run_pulse("discover", *question)
    assert "model = B" in plain[1]
    assert run_pulse("discover", "./fleet/pumps.csv", *question) == plain


def test_mistakes_in_the_question_name_their_remedy(run_pulse):
    run_pulse("sample", "fleet")
    question = ["discover", *FLEET, "--horizon", "5", "--target"]
    assert "write the target as COLUMN=VALUE" in run_pulse(*question, "seal")[2]
    assert "which is the day" in run_pulse(*question, "failure=seal", "--test-from", "01/10/2025")[2]
