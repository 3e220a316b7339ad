package dev.millrace.cli;

import dev.millrace.engine.CompileOptions;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;
import picocli.CommandLine.TypeConversionException;

/** What to run, on what, and how. */
final class RunOptions {
  /** The values of XLA's option that Millrace reads. */
  enum InputFormat {
    HLO,
    PB,
    STABLEHLO
  }

  @Spec(Spec.Target.MIXEE)
  CommandSpec command = CommandSpec.create();

  @Parameters(
      paramLabel = "MODULE [ARGUMENT...]",
      hideParamSyntax = true,
      description = {
        "A program in any form, - or a dump folder; then its arguments in order, or as NAME=ARGUMENT.",
        "An argument is JSON, or a file: npy, json, pb or bin. An npz or safetensors"
            + " file holds several, by name."
      })
  List<String> words = List.of();

  @Option(
      names = {"--random", "--random_init_input_literals", "--force_fake_data"},
      description = "Generates the arguments that are not given.")
  Optional<Boolean> random = Optional.empty();

  @Mixin DimensionOptions dimensions = new DimensionOptions();

  @Option(names = "--seed", paramLabel = "N", description = "Of random values and rng. Default: 0.")
  long seed;

  @Option(
      names = "--platform",
      paramLabel = "NAME",
      description = "cuda, cpu or reference. Default: cuda if it is usable, else cpu.")
  Optional<String> platform = Optional.empty();

  @Option(names = "--no-passes", description = "Runs only the passes that lowering needs.")
  boolean noPasses;

  @Option(
      names = {"--replicas", "--num_replicas"},
      paramLabel = "N",
      description = "Default: what the module says, or 1.")
  Optional<Integer> replicas = Optional.empty();

  @Option(
      names = "--infeed-steps",
      paramLabel = "N",
      description = "Feeds each replica N values; -1 is endless.")
  Optional<Long> infeedSteps = Optional.empty();

  @Option(
      names = "--infeed",
      paramLabel = "ARGUMENT",
      description = "The value to feed at each step. Default: random values.")
  Optional<String> infeed = Optional.empty();

  @Option(
      names = {"--repeat", "--iterations"},
      paramLabel = "N",
      description = "Executes N times, and reports the times.")
  int repeat = 1;

  @Option(
      names = "--timeout",
      paramLabel = "TIME",
      converter = TimeConverter.class,
      description = "Stops the program after a time such as 500ms, 30s, 5m or 2h.")
  Optional<Duration> timeout = Optional.empty();

  @Option(
      names = {"-o", "--output"},
      paramLabel = "FORM|FILE",
      description =
          "data (default), base64, summary or none; or a file for the result: npy, npz,"
              + " safetensors, json, pb or bin.")
  Optional<String> output = Optional.empty();

  @Option(names = "--profile", description = "Times each kernel.")
  boolean profile;

  @Option(
      names = "--find-non-finite",
      description = "Points at the instruction that made a NaN or an infinity in the result.")
  boolean findNonFinite;

  @Option(names = "--run_test_hlo_passes", description = "=false is --no-passes.")
  Optional<Boolean> passes = Optional.empty();

  @Option(names = "--print_literals", description = "=false is --output none.")
  Optional<Boolean> printLiterals = Optional.empty();

  @Option(names = "--input_module", paramLabel = "FILE", description = "In place of MODULE.")
  Optional<Path> inputModule = Optional.empty();

  @Option(
      names = "--input_format",
      paramLabel = "FORMAT",
      description = "hlo, pb or stablehlo. The content decides.")
  InputFormat inputFormat = InputFormat.HLO;

  Path module() {
    return inputModule
        .or(() -> words.stream().findFirst().map(Path::of))
        .orElseThrow(() -> misuse("name a module to run"));
  }

  List<String> arguments() {
    return inputModule.isPresent() ? words : words.subList(1, words.size());
  }

  String output() {
    return output.orElse(printLiterals.orElse(true) ? "data" : "none");
  }

  CompileOptions compileOptions() {
    CompileOptions chosen = CompileOptions.DEFAULTS.withHloPasses(!noPasses && passes.orElse(true));
    chosen = platform.map(RunOptions::platformNamed).map(chosen::withPlatform).orElse(chosen);
    return random.orElse(false) ? chosen.withRandomElidedConstants(seed) : chosen;
  }

  ParameterException misuse(String message) {
    return new ParameterException(command.commandLine(), message);
  }

  /** Takes XLA's names too. */
  static String platformNamed(String name) {
    String lowerCase = name.toLowerCase(Locale.ROOT);
    return switch (lowerCase) {
      case "host" -> "cpu";
      case "gpu" -> "cuda";
      case "interpreter" -> "reference";
      default -> lowerCase;
    };
  }

  static final class TimeConverter implements ITypeConverter<Duration> {
    private static final Pattern TIME = Pattern.compile("(\\d{1,9}(?:\\.\\d{1,9})?)(ms|s|m|h|)");

    @Override
    public Duration convert(String text) {
      Matcher time = TIME.matcher(text);
      if (!time.matches()) {
        throw new TypeConversionException("'" + text + "' is not a time such as 500ms or 30s");
      }
      long unit =
          switch (time.group(2)) {
            case "ms" -> 1;
            case "m" -> 60_000;
            case "h" -> 3_600_000;
            default -> 1000;
          };
      return Duration.ofMillis(Math.round(Double.parseDouble(time.group(1)) * (double) unit));
    }
  }
}
