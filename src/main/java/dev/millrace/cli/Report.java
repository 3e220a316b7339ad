package dev.millrace.cli;

import dev.millrace.engine.Finding;
import dev.millrace.status.MainInstruction;
import dev.millrace.status.Profile;
import java.io.PrintWriter;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** What a run tells the person who started it. */
record Report(ModuleFile file, PrintWriter err) {

  void timings(String platform, Duration compileTime, List<Double> executeMillis) {
    List<Double> sorted = executeMillis.stream().sorted().toList();
    err.printf(
        Locale.ROOT,
        "%s: compiled in %d ms, ran in %.3f ms",
        platform,
        compileTime.toMillis(),
        sorted.getFirst());
    if (sorted.size() > 1) {
      err.printf(
          Locale.ROOT,
          " (least of %d; median %.3f ms)",
          sorted.size(),
          sorted.get(sorted.size() / 2));
    }
    err.println();
  }

  void profile(Profile profile) {
    err.printf(
        "%-20s %9s %10s %9s %9s %6s  %s%n",
        "kernel", "launches", "ms", "GFLOP/s", "GB/s", "line", "from");
    for (Profile.KernelTime kernel : profile.kernels()) {
      MainInstruction main = kernel.main();
      String from =
          Stream.of(main.name(), main.layer(), main.source())
              .filter(part -> !part.isEmpty())
              .collect(Collectors.joining("  "));
      err.printf(
          Locale.ROOT,
          "%-20s %9d %10.3f %9.1f %9.1f %6s  %s%n",
          kernel.name(),
          kernel.launches(),
          kernel.millis(),
          kernel.flopsPerSecond() / 1e9,
          kernel.bytesPerSecond() / 1e9,
          main.line() > 0 ? main.line() : "",
          MillraceCommand.printable(from));
    }
  }

  void finding(Finding finding) {
    String what =
        switch (finding.kind()) {
          case NAN -> "holds the first NaN that reaches the result";
          case INFINITY -> "holds the first infinity that reaches the result";
          case DIVERGENCE -> "is the first to differ from reference";
          case CALLBACK -> "would call Python with " + finding.operands();
        };
    String traced = finding.source().isEmpty() ? "" : ", traced at " + finding.source();
    String message =
        "%s '%s' %s, on replica %d%s"
            .formatted(finding.opcode(), finding.instruction(), what, finding.replica(), traced);
    err.println(MillraceCommand.printable(file.at(finding.line(), finding.column(), message)));
    if (finding.omitted() > 0) {
      err.println(
          "replica " + finding.replica() + " reached " + finding.omitted() + " more callbacks");
    }
  }
}
