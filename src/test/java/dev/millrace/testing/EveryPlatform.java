package dev.millrace.testing;

import dev.millrace.engine.CompileOptions;
import dev.millrace.engine.Engine;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.text.HloParser;
import dev.millrace.tensor.Literal;
import java.util.Arrays;
import java.util.List;

/** Holds {@code cpu}, {@code cpu} without passes and {@code reference} to one known value. */
public final class EveryPlatform implements AutoCloseable {
  public static final List<CompileOptions> CONFIGURATIONS =
      List.of(
          CompileOptions.on("cpu"),
          CompileOptions.on("cpu").withHloPasses(false),
          CompileOptions.on("reference"));

  private final Engine engine = Engine.create();

  /** An array that is written as {@code f32[2] {1, 2}}. */
  public static Literal array(String text) {
    String[] parts = text.strip().split(" ", 2);
    return HloParser.parse("e { c = %s constant(%s) }".formatted(parts[0], parts[1]))
        .entry()
        .root()
        .attributes(Attributes.Constant.class)
        .value();
  }

  public Literal run(CompileOptions options, String hlo, String... arguments) {
    return engine.run(
        engine.compile(hlo, options),
        Arrays.stream(arguments).map(EveryPlatform::array).toArray(Literal[]::new));
  }

  public void check(String expected, String hlo, String... arguments) {
    for (CompileOptions options : CONFIGURATIONS) {
      try {
        Tolerance.EXACT.assertClose(run(options, hlo, arguments), array(expected));
      } catch (AssertionError e) {
        throw new AssertionError(options + ": " + e.getMessage() + "\n" + hlo, e);
      }
    }
  }

  @Override
  public void close() {
    engine.close();
  }
}
