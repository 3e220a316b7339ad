package dev.millrace.cli;

import dev.millrace.engine.Engine;
import dev.millrace.engine.EngineBuilder;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.format.RandomLiterals;
import dev.millrace.tensor.format.Refusals;
import java.io.PrintWriter;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SequencedMap;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

@Command(
    name = "bench",
    description = {
      "Shows a model's throughput and latency by number of callers.",
      "Each caller sends its next request as soon as it has an answer."
    })
final class BenchCommand implements Callable<Integer> {
  private static final int MAX_CALLERS = 10_000;

  @Spec CommandSpec command = CommandSpec.create();

  @Parameters(
      index = "0",
      paramLabel = "MODEL",
      description = "A program's file, to run in this process; or a model's name on a service.")
  String model = "";

  @Parameters(
      index = "1..*",
      paramLabel = "WEIGHTS",
      description = "For a file: safetensors or npz files, or a folder of them.")
  List<Path> weights = List.of();

  @Option(names = "--callers", split = ",", paramLabel = "N", description = "Default: 1,4,16,64.")
  List<Integer> callers = List.of(1, 4, 16, 64);

  @Option(
      names = "--time",
      paramLabel = "TIME",
      converter = RunOptions.TimeConverter.class,
      description = "How long each number of callers is measured. Default: 5s.")
  Duration time = Duration.ofSeconds(5);

  @Option(
      names = "--warm-up",
      paramLabel = "TIME",
      converter = RunOptions.TimeConverter.class,
      description = "How long they call before that, while batches compile. Default: 3s.")
  Duration warmUp = Duration.ofSeconds(3);

  @Option(
      names = "--input",
      paramLabel = "NAME=VALUE",
      description = "An input as JSON or as a file. The others are random.")
  Map<String, String> given = new LinkedHashMap<>();

  @Option(
      names = "--size",
      paramLabel = "N",
      description = "Of each open dimension of a random input. Default: 1.")
  long size = 1;

  @Option(
      names = "--url",
      description =
          "Of the service. Default: $MILLRACE_URL, or http://localhost:8080. The token is"
              + " $MILLRACE_TOKEN.")
  Optional<URI> url = Optional.empty();

  @Option(
      names = "--model-version",
      paramLabel = "N",
      description = "On a service. Default: the one that serves.")
  Optional<Integer> version = Optional.empty();

  @Option(
      names = "--platform",
      paramLabel = "NAME",
      description = "For a file: cuda, cpu or reference. Default: cuda if it is usable, else cpu.")
  Optional<String> platform = Optional.empty();

  @Mixin LimitOptions limitOptions = new LimitOptions();

  @Override
  public Integer call() {
    require(
        Collections.min(callers) >= 1 && Collections.max(callers) <= MAX_CALLERS,
        "--callers takes numbers from 1 to " + MAX_CALLERS);
    require(time.isPositive(), "--time must be more than 0");
    PrintWriter out = command.commandLine().getOut();
    PrintWriter err = command.commandLine().getErr();
    try (ProgressLine progress = new ProgressLine(err);
        BenchTarget target = open(progress)) {
      SequencedMap<String, Literal> inputs = inputs(target.inputs());
      Runnable call = target.call(inputs);
      // So that a wrong input is said once, and a size compiles before anything is timed.
      call.run();
      List<String> shapes =
          inputs.entrySet().stream().map(it -> it.getKey() + ": " + it.getValue().shape()).toList();
      progress.around(() -> err.println(MillraceCommand.printable(target + ", with " + shapes)));
      print(Measurement.HEADING, out, progress);
      for (int count : callers) {
        progress.show(() -> "calling with " + count + " at once");
        print(Measurement.take(target, call, count, warmUp, time), out, progress);
      }
    }
    return Exit.SUCCESS.code();
  }

  private BenchTarget open(ProgressLine progress) {
    boolean saysFile = !weights.isEmpty() || platform.isPresent() || !limitOptions.chosen.isEmpty();
    boolean saysService = url.isPresent() || version.isPresent();
    require(
        !saysFile || !saysService,
        "WEIGHTS, --platform and --limit are for a file; --url and --model-version for a service");
    if (!saysService && (saysFile || model.contains("/") || Files.isRegularFile(Path.of(model)))) {
      progress.show(() -> "loading " + MillraceCommand.printable(model));
      EngineBuilder settings = Engine.builder().limits(limitOptions.limits());
      platform.ifPresent(settings::defaultPlatform);
      return LocalModel.load(settings, Path.of(model), weights);
    }
    String service =
        url.map(URI::toString).or(() -> variable("MILLRACE_URL")).orElse("http://localhost:8080");
    return RemoteModel.connect(service, variable("MILLRACE_TOKEN"), model, version);
  }

  private SequencedMap<String, Literal> inputs(SequencedMap<String, Shape> shapes) {
    for (String name : given.keySet()) {
      if (!shapes.containsKey(name)) {
        throw Refusals.invalid(
            "--input names %s, but the inputs are %s"
                .formatted(Refusals.quote(name), shapes.keySet()));
      }
    }
    RandomLiterals random = new RandomLiterals(0);
    SequencedMap<String, Literal> inputs = new LinkedHashMap<>();
    shapes.forEach(
        (name, shape) -> {
          String word = given.get(name);
          inputs.put(
              name,
              word == null
                  ? random.next(sized(shape))
                  : Refusals.at("--input " + name, () -> Inputs.read(word).toLiteral(shape)));
        });
    return inputs;
  }

  private Shape sized(Shape shape) {
    if (!(shape instanceof ArrayShape array)) {
      return shape;
    }
    long[] sizes = new long[array.rank()];
    for (int d = 0; d < sizes.length; d++) {
      sizes[d] = array.isOpen(d) ? size : array.dimension(d);
    }
    return ArrayShape.of(array.type(), sizes);
  }

  private void require(boolean condition, String otherwise) {
    if (!condition) {
      throw new ParameterException(command.commandLine(), otherwise);
    }
  }

  private static Optional<String> variable(String name) {
    return Optional.ofNullable(System.getenv(name)).map(String::strip).filter(it -> !it.isEmpty());
  }

  private static void print(String line, PrintWriter out, ProgressLine progress) {
    progress.around(
        () -> {
          out.println(line);
          out.flush();
        });
  }
}
