import re

from click.testing import CliRunner

from bench.chunks import main


def test_the_benchmark_reports_the_call_against_the_sum_of_its_requests():
    result = CliRunner().invoke(main, "--tokens 10000 --window 8000 --seconds 0.01 --provider openai")
    assert result.exit_code == 0, result.output
    assert int(re.search(r"Requests: +(\d+)", result.output)[1]) > 4
    assert re.search(r"which is \d+\.\d\d of the sum", result.output)
