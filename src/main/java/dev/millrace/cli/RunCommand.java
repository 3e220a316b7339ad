package dev.millrace.cli;

import dev.millrace.engine.CompileOptions;
import dev.millrace.engine.Engine;
import dev.millrace.engine.EngineBuilder;
import dev.millrace.engine.Executable;
import dev.millrace.engine.Finding;
import dev.millrace.engine.Invocation;
import dev.millrace.engine.Job;
import dev.millrace.engine.Result;
import dev.millrace.status.OutfeedPage;
import dev.millrace.status.Progress;
import dev.millrace.tensor.Signature;
import java.io.PrintWriter;
import java.time.Duration;
import java.util.List;
import java.util.OptionalLong;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Spec;

@Command(
    name = "run",
    description = {
      "Runs a module. Prints each outfeed value, then each replica's result, as a line of JSON.",
      "Options with underscores are those of XLA's run_hlo_module."
    })
final class RunCommand implements Callable<Integer> {
  private static final int OUTFEED_PAGE = 1024;
  private static final int MAX_DEVICES = 1024;

  @Spec CommandSpec command = CommandSpec.create();
  @Mixin RunOptions options = new RunOptions();
  @Mixin ComparisonOptions comparison = new ComparisonOptions();
  @Mixin DumpFolder dump = new DumpFolder();
  @Mixin LimitOptions limitOptions = new LimitOptions();

  @Override
  public Integer call() {
    PrintWriter err = command.commandLine().getErr();
    Output output = Output.parse(options.output(), command.commandLine());
    ModuleFile file = ModuleFile.read(dump.module(options.module()), limitOptions.limits());
    EngineBuilder settings = Engine.builder().limits(limitOptions.limits());
    options.replicas.ifPresent(count -> settings.hostDevices(Math.clamp(count, 1, MAX_DEVICES)));
    try (Engine engine = settings.build();
        ProgressLine progress = new ProgressLine(err)) {
      progress.show(() -> "compiling");
      long start = System.nanoTime();
      Executable executable =
          file.with(program -> engine.compile(program, options.compileOptions()));
      Duration compileTime = Duration.ofNanos(System.nanoTime() - start);
      output.checkHolds(executable.signature().result());

      progress.show(() -> "reading the arguments");
      Inputs inputs = new Inputs(options, comparison.impliesRandom(), executable.signature());
      Invocation invocation = inputs.describe(engine.invoke(executable));
      invocation
          .repeat(options.repeat)
          .profile(options.profile)
          .findNonFinite(options.findNonFinite);
      invocation.compare(comparison.isWanted());
      progress.show(() -> "running on " + executable.platform());
      Result result = file.with(_ -> execute(invocation, executable.signature(), output, progress));

      Report report = new Report(file, err);
      progress.around(
          () -> {
            output.writeResults(result.literals());
            report.timings(executable.platform(), compileTime, result.executeMillis());
            result.profile().ifPresent(report::profile);
          });
      boolean agrees =
          !comparison.isWanted()
              || comparison.agrees(
                  result,
                  () -> {
                    CompileOptions reference = executable.options().withPlatform("reference");
                    return inputs
                        .describe(engine.invoke(engine.compile(file.program(), reference)))
                        .run();
                  },
                  line -> progress.around(() -> err.println(line)));
      List<Finding> findings =
          result.findings().stream()
              .filter(finding -> !agrees || finding.kind() != Finding.Kind.DIVERGENCE)
              .toList();
      progress.around(() -> findings.forEach(report::finding));
      boolean clean = findings.stream().allMatch(it -> it.kind() == Finding.Kind.CALLBACK);
      return (agrees && clean ? Exit.SUCCESS : Exit.MISMATCH).code();
    }
  }

  private Result execute(
      Invocation invocation, Signature signature, Output output, ProgressLine progress) {
    if (!signature.hasFeeds()) {
      return invocation.run();
    }
    Job job = invocation.submit();
    progress.show(() -> describe(job.status().replicas().getFirst()));
    for (long next = 0; ; ) {
      OutfeedPage page = job.poll(OptionalLong.of(next), OUTFEED_PAGE, Duration.ofSeconds(1));
      if (!page.values().isEmpty()) {
        progress.around(() -> output.writeOutfeed(page.values()));
      }
      if (page.done()) {
        return job.join();
      }
      next = page.next();
    }
  }

  private static String describe(Progress replica) {
    return "running: %d infeed and %d outfeed steps"
        .formatted(replica.infeedSteps(), replica.outfeedSteps());
  }
}
