// One source for both sides of a duel. NEW selects the changed one.
#include <benchmark/benchmark.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

namespace {

// The time is declared, not measured, so that the tests' verdicts do not depend on the machine's load.
void Declared(benchmark::State& state) {
  for (auto _ : state) state.SetIterationTime(state.range(0) * (NEW ? 1e-3 : 2e-3));
}
BENCHMARK(Declared)->Arg(1)->Arg(10)->UseManualTime();
BENCHMARK(Declared)->Name("Odd<a, b[2]>(c+d)*.$^|?{1}\\")->Arg(1)->UseManualTime();
BENCHMARK(Declared)->Name("Aggregates")->Arg(1)->UseManualTime()->Repetitions(3)->ReportAggregatesOnly();
BENCHMARK(Declared)->Name(NEW ? "Added" : "Removed")->Arg(1)->UseManualTime();

void Crash(benchmark::State& state) {
  if (NEW) {
    std::fputs("check failed: x > 0\n", stderr);
    std::raise(SIGSEGV);
  }
  for (auto _ : state) benchmark::ClobberMemory();
}
BENCHMARK(Crash);

void Error(benchmark::State& state) { state.SkipWithError("no device"); }
BENCHMARK(Error);

void Flaky(benchmark::State& state) {
  const char* how = NEW ? std::getenv("FLAKY") : nullptr;
  if (how && *how == 'c') std::abort();
  if (how) state.SkipWithError("not today");
  for (auto _ : state) state.SetIterationTime(1e-3);
}
BENCHMARK(Flaky)->UseManualTime();

// Starts a child, and leaves both process ids in the file that PIDS names.
void Hang(benchmark::State&) {
  if (pid_t child = fork()) {
    std::FILE* file = std::fopen(std::getenv("PIDS"), "a");
    std::fprintf(file, "%d %d\n", getpid(), child);
    std::fclose(file);
  }
  sleep(60);
  _exit(0);
}
BENCHMARK(Hang);

}  // namespace

BENCHMARK_MAIN();
