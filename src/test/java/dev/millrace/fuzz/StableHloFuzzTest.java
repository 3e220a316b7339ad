package dev.millrace.fuzz;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.frontend.mlir.text.MlirParser;
import dev.millrace.frontend.stablehlo.SampleProgram;
import dev.millrace.frontend.stablehlo.StableHlo;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.text.HloParser;
import dev.millrace.hlo.text.HloPrinter;
import dev.millrace.hlo.text.ParseOptions;
import dev.millrace.hlo.verify.HloVerifier;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TupleShape;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Any text is refused with a cause, or else becomes a module that is sound and prints back. */
public class StableHloFuzzTest {
  private static final ParseOptions OPTIONS =
      new ParseOptions(
          new ParseOptions.Limit(20_000, ""),
          ParseOptions.DEFAULTS.tupleDepth(),
          ParseOptions.DEFAULTS.callDepth(),
          Optional.empty());

  @Test
  void survivesMutations(@TempDir Path scratch) throws Exception {
    List<byte[]> samples =
        SampleProgram.all().stream()
            .map(it -> it.text().replaceAll("//.*\n", "").getBytes(UTF_8))
            .toList();
    Fuzzer.run(StableHloFuzzTest.class, samples, 3_000, scratch);
  }

  public static void fuzzerTestOneInput(byte[] input) {
    HloModule module;
    try {
      StableHlo read = StableHlo.of(MlirParser.parse(new String(input, UTF_8), OPTIONS), OPTIONS);
      module = read.toHlo(read.parameterShapes().stream().map(StableHloFuzzTest::sized).toList());
      HloVerifier.verify(module);
    } catch (MillraceException refusal) {
      assertThat(refusal.getMessage()).isNotBlank();
      return;
    }
    HloVerifier.verify(HloParser.parse(HloPrinter.print(module)));
  }

  private static Shape sized(Shape shape) {
    if (shape instanceof TupleShape(List<Shape> elements)) {
      return new TupleShape(elements.stream().map(StableHloFuzzTest::sized).toList());
    }
    return shape instanceof ArrayShape array && array.isSymbolic()
        ? ArrayShape.of(array.type(), array.dimensions().stream().map(n -> n < 0 ? 3 : n).toList())
        : shape;
  }
}
