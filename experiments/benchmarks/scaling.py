"""Ten times the trials, as whole commands."""

from collections.abc import Iterator

from .harness import Finding, Setup, command_cost


def measure(setup: Setup) -> Iterator[Finding]:
    d, trials, chunks = setup.size((8, 1500, ""), (5, 2, "--chunk-size 1"))
    line = f"sweep --attributes {d} --target pmi --noise 0.1 --summary-only {chunks} --realizations"
    few, many = (
        command_cost(line, count, "--out", setup.scratch / str(count)) for count in (trials, 10 * trials)
    )
    for count, cost in ((trials, few), (10 * trials, many)):
        yield Finding(f"{count:,} trials, s", cost.seconds)
        yield Finding(f"{count:,} trials, GB", cost.gigabytes)
    yield Finding("Times the time", many.seconds / few.seconds, at_most=11)
    yield Finding("Times the memory", many.gigabytes / few.gigabytes, at_most=1.1)
