package dev.millrace.cli;

import dev.millrace.engine.Finding;
import dev.millrace.status.Profile;
import java.io.PrintWriter;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;

/** What a run tells the person who started it. */
record Report(ModuleFile file, PrintWriter err) {
  private static final int MAX_LINES_OF_A_KERNEL = 12;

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
        "%-20s %9s %10s %9s %9s  %s%n", "kernel", "launches", "ms", "GFLOP/s", "GB/s", "lines");
    for (Profile.KernelTime kernel : profile.kernels()) {
      String lines =
          kernel.lines().stream()
              .limit(MAX_LINES_OF_A_KERNEL)
              .map(String::valueOf)
              .collect(Collectors.joining(","));
      err.printf(
          Locale.ROOT,
          "%-20s %9d %10.3f %9.1f %9.1f  %s%n",
          kernel.name(),
          kernel.launches(),
          kernel.millis(),
          kernel.flopsPerSecond() / 1e9,
          kernel.bytesPerSecond() / 1e9,
          kernel.lines().size() > MAX_LINES_OF_A_KERNEL ? lines + ",..." : lines);
    }
  }

  void finding(Finding finding) {
    String what =
        switch (finding.kind()) {
          case NAN -> "holds the first NaN";
          case INFINITY -> "holds the first infinity";
          case DIVERGENCE -> "is the first to differ from reference";
          case CALLBACK ->
              "would call Python%s with %s"
                  .formatted(
                      finding.source().isEmpty() ? "" : " at " + finding.source(),
                      finding.operands());
        };
    String message =
        "%s '%s' %s, on replica %d"
            .formatted(finding.opcode(), finding.instruction(), what, finding.replica());
    err.println(MillraceCommand.printable(file.at(finding.line(), finding.column(), message)));
    if (finding.omitted() > 0) {
      err.println(
          "replica " + finding.replica() + " reached " + finding.omitted() + " more callbacks");
    }
  }
}
