package dev.millrace.tensor.format;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The files come from NumPy and the safetensors library: see {@code formats/write.py}. */
class BinaryFormatTest {
  @ParameterizedTest
  @ValueSource(strings = {"version-1", "version-2", "version-3", "big-endian", "fortran"})
  void readsEveryKindOfNpy(String name) throws IOException {
    assertThat(readFile(name + ".npy", "f32[2,3,4]").asArray().toDoubles())
        .containsExactly(IntStream.range(0, 24).asDoubleStream().toArray());
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          big-fortran-complex.npy | c64[2,2]            | [[1,2],[3,0],[0,4],[-5,0]]
          big-short.npy           | s16[2]              | [-2,258]
          scalar.npy              | u64[]               | 18446744073709551615
          empty.npy               | pred[2,0]           | []
          bfloat16.npy            | bf16[2]             | [-1,2]
          float8_e4m3fn.npy       | f8e4m3fn[2]         | [-1,2]
          float8_e5m2.npy         | f8e5m2[2]           | [-1,2]
          int4.npy                | s4[2]               | [-1,2]
          stored.npz              | (pred[1,2], f64[2]) | [[1,0],[1.5,-2]]
          deflated.npz            | (pred[1,2], f64[2]) | [[1,0],[1.5,-2]]
          piped.npz               | (pred[1,2], f64[2]) | [[1,0],[1.5,-2]]
          piped-deflated.npz      | (pred[1,2], f64[2]) | [[1,0],[1.5,-2]]
          pair.safetensors        | (pred[1,2], f64[2]) | [[1,0],[1.5,-2]]
          """)
  void readsWhatNumpyWrote(String file, String shape, String data) throws IOException {
    assertThat(readFile(file, shape)).isEqualTo(JsonLiteralTest.read(data, shape));
    assertThat(LiteralFormat.ofSignature(bytes(file))).isEqualTo(LiteralFormat.ofFileName(file));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          pickled.npy         | f32[1]           | pickled object arrays are refused
          structured.npy      | f32[1]           | structured arrays are refused
          big-short.npy       | f16[2]           | expected f16[2], got s16[2]
          int4.npy            | s8[2]            | got an array of the dtype V1
          weights.safetensors | (f32[2], f32[2]) | name the arrays arr_0 to arr_1
          """)
  void refusesTheWrongFile(String file, String shape, String message) {
    assertThatThrownBy(() -> readFile(file, shape)).hasMessageContaining(message);
  }

  @ParameterizedTest
  @EnumSource
  void everyTypeSurvives(LiteralFormat format) throws IOException {
    RandomLiterals random = new RandomLiterals(7);
    for (ElementType type : ElementType.values()) {
      if (format != LiteralFormat.SAFETENSORS || SafetensorsFormat.dtype(type).isPresent()) {
        Literal literal = random.next(ArrayShape.of(type, 3, 5));
        assertThat(read(format, write(format, literal), literal.shape())).isEqualTo(literal);
      }
    }
  }

  @ParameterizedTest
  @EnumSource(mode = EnumSource.Mode.EXCLUDE, names = "NPY")
  void largeNestedTuplesSurvive(LiteralFormat format) throws IOException {
    Shape shape = ShapeText.parse("(f32[300,200], (s64[40000], token[], ()), u8[0])");
    Literal literal = new RandomLiterals(7).next(shape);
    assertThat(read(format, write(format, literal), shape)).isEqualTo(literal);
  }

  @ParameterizedTest
  @EnumSource(mode = EnumSource.Mode.EXCLUDE, names = "NPZ")
  void everyTruncationIsRefused(LiteralFormat format) throws IOException {
    Literal literal = new RandomLiterals(7).next(ShapeText.parse("s32[5]"));
    byte[] whole = write(format, literal);
    for (int length = 0; length < whole.length; length++) {
      byte[] start = Arrays.copyOf(whole, length);
      assertThatThrownBy(() -> read(format, start, literal.shape()))
          .isInstanceOf(MillraceException.class);
    }
  }

  @Test
  void damageToAPipedNpzShows() throws IOException {
    byte[] file = bytes("piped.npz");
    file[0xc1] ^= 1;
    assertThatThrownBy(() -> read(LiteralFormat.NPZ, file, null))
        .hasMessageContaining("the checksum of \"arr_1.npy\" is wrong");
  }

  @Test
  void protoDataLiesInTheOrderOfItsLayout() throws IOException {
    // shape { S32, dimensions: [2, 3], layout { minor_to_major: [0, 1] } } s32s: [1, 4, 2, 5, 3, 6]
    byte[] proto = HexFormat.of().parseHex("0a0c10041a0202032a040a0200012206010402050306");
    assertThat(read(LiteralFormat.PROTO, proto, null).asArray().toLongs())
        .containsExactly(1, 2, 3, 4, 5, 6);
  }

  @ParameterizedTest
  @EnumSource(mode = EnumSource.Mode.EXCLUDE, names = "RAW")
  void theBudgetIsAskedBeforeAllocating(LiteralFormat format) throws IOException {
    byte[] file = write(format, new RandomLiterals(7).next(ShapeText.parse("f32[1000]")));
    ReadBudget small =
        bytes -> {
          if (bytes >= 4000) {
            throw Refusals.invalid("over budget");
          }
        };
    assertThatThrownBy(() -> format.read(new ByteArrayInputStream(file), null, small))
        .hasMessageContaining("over budget");
  }

  private static Literal readFile(String name, String shape) throws IOException {
    return read(LiteralFormat.ofFileName(name).orElseThrow(), bytes(name), ShapeText.parse(shape));
  }

  private static byte[] bytes(String name) throws IOException {
    try (InputStream in = BinaryFormatTest.class.getResourceAsStream("/formats/" + name)) {
      return in.readAllBytes();
    }
  }

  private static Literal read(LiteralFormat format, byte[] bytes, Shape shape) throws IOException {
    return format
        .read(new ByteArrayInputStream(bytes), null, ReadBudget.UNLIMITED)
        .toLiteral(shape);
  }

  private static byte[] write(LiteralFormat format, Literal literal) throws IOException {
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    format.write(literal, out);
    return out.toByteArray();
  }
}
