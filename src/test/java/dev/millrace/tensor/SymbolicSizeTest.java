package dev.millrace.tensor;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millrace.tensor.format.LiteralFormat;
import dev.millrace.tensor.format.ReadBudget;
import dev.millrace.tensor.format.ShapeText;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class SymbolicSizeTest {
  @ParameterizedTest
  @CsvSource(
      delimiter = ';',
      textBlock =
          """
          2*a + 1; 15
          - b + a - 1; 3
          a^2*b - 2*a; 133
          floordiv(- a, 2) + 9; 5
          mod(b - a, 5); 1
          max(a - 9, 0) + min(a, b); 3
          non_negative(b - a); 0
          """)
  void evaluatesAsJaxDoes(String text, long expected) {
    assertThat(SymbolicSize.parse(text).evaluate(Map.of("a", 7L, "b", 3L))).hasValue(expected);
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "a +", "2a", "f(a, b)", "mod(a)", "(a", "a b"})
  void refusesWhatIsNoSize(String text) {
    assertThatThrownBy(() -> SymbolicSize.parse(text)).hasMessageContaining("not a symbolic size");
  }

  @Test
  void solvesVariablesInAnyOrder() {
    Signature signature = taking(shape("a*b"), shape("2*b + 1"), shape("a + b", "a"));
    assertThat(
            signature.argumentShapes(
                Map.of(0, ShapeText.parse("f32[12]"), 1, ShapeText.parse("f32[7]")), Map.of()))
        .hasToString("[f32[12], f32[7], f32[7,4]]");
  }

  @Test
  void saysWhatIsMissingOrContradictory() {
    Signature signature = taking(shape("b"), shape("n"));
    Map<Integer, Shape> first = Map.of(0, ShapeText.parse("f32[3]"));
    assertThat(signature.argumentShapes(first, Map.of("n", 2L))).hasToString("[f32[3], f32[2]]");
    assertThatThrownBy(() -> signature.argumentShapes(first, Map.of()))
        .hasMessageContaining("the size n of f32[n]");
    assertThatThrownBy(() -> signature.argumentShapes(first, Map.of("b", 4L, "n", 2L)))
        .hasMessageContaining("an argument has 3 for b");
    assertThatThrownBy(() -> signature.argumentShapes(first, Map.of("m", 2L)))
        .hasMessageContaining("names 'm', but the program has [b, n]");
  }

  @Test
  void dataWithoutAShapeShowsItsSizes() throws IOException {
    ArrayShape rows =
        ArrayShape.of(ElementType.F32, 0, 2).withSymbolicSizes(Map.of(0, SymbolicSize.parse("b")));
    assertThat(read(LiteralFormat.JSON, "[[1,2],[3,4],[5,6]]", rows)).isEqualTo("f32[3,2]");
    assertThat(read(LiteralFormat.JSON, "[1,2,3,4]", rows)).isEqualTo("f32[2,2]");
    assertThat(read(LiteralFormat.RAW, "12345678", rows)).isEqualTo("f32[1,2]");
    assertThat(read(LiteralFormat.JSON, "[[1,2,3]]", shape("b", "n"))).isEqualTo("f32[1,3]");
    assertThatThrownBy(() -> read(LiteralFormat.JSON, "[1,2,3]", rows))
        .hasMessage("f32[b,2] cannot hold 3 elements");
    assertThatThrownBy(() -> read(LiteralFormat.RAW, "1234", shape("b", "n")))
        .hasMessageContaining("state its shape");
  }

  private static String read(LiteralFormat format, String data, Shape shape) throws IOException {
    return format
        .read(new ByteArrayInputStream(data.getBytes(UTF_8)), shape, ReadBudget.UNLIMITED)
        .toLiteral(shape)
        .shape()
        .toString();
  }

  private static ArrayShape shape(String... sizes) {
    Map<Integer, SymbolicSize> symbols = new HashMap<>();
    for (String size : sizes) {
      symbols.put(symbols.size(), SymbolicSize.parse(size));
    }
    return ArrayShape.of(ElementType.F32, new long[sizes.length]).withSymbolicSizes(symbols);
  }

  private static Signature taking(Shape... parameters) {
    return new Signature(
        Collections.nCopies(parameters.length, "x"),
        List.of(parameters),
        TokenShape.INSTANCE,
        List.of(),
        List.of());
  }
}
