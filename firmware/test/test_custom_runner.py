"""Tells `pio test` what the tests print, so that it need not download a test framework."""

from platformio.public import TestCase, TestRunnerBase, TestStatus


class CustomTestRunner(TestRunnerBase):
    def on_testing_line_output(self, line: str) -> None:
        verdict, _, name = line.strip().partition(": ")
        if verdict in ("PASSED", "FAILED"):
            self.test_suite.add_case(TestCase(name, TestStatus[verdict]))
        elif verdict == "DONE":
            self.test_suite.on_finish()
        super().on_testing_line_output(line)
