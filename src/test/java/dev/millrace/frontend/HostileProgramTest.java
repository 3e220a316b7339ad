package dev.millrace.frontend;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.protobuf.ByteString;
import dev.millrace.frontend.proto.Wire;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.text.ParseOptions;
import java.io.ByteArrayOutputStream;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** Small files whose references and lengths stand for something endless or huge. */
@Timeout(30)
class HostileProgramTest {
  private static final int F32 = 4;
  private static final int TUPLE = 23;

  @Test
  void aTypeThatHoldsItself() {
    assertRefused(artifactOfTypes(List.of(numbers(TUPLE, 1, 0))), "nest deeper than 100");
  }

  @Test
  void aTypeThatDoublesAtEachLevel() {
    List<byte[]> types =
        IntStream.range(0, 61)
            .mapToObj(i -> i == 60 ? numbers(F32) : numbers(TUPLE, 2, i + 1, i + 1))
            .toList();
    assertRefused(artifactOfTypes(types), "the size of its types and attributes");
  }

  @Test
  void aListThatIsLongerThanItsFile() {
    assertRefused(artifactOfTypes(List.of(numbers(TUPLE, 16_000))), "runs past its end");
  }

  @Test
  void aComputationThatCallsItself() {
    assertRefused(
        protoOf(Wire.Operation.newBuilder().setOpcode("call").addCalledIds(1)),
        "depends on itself");
  }

  @Test
  void aConstantWithATerabyteOfShapeAndNoData() {
    // shape { F32, dimensions: [2^38] }
    byte[] literal = HexFormat.of().parseHex("0a09100b18808080808008");
    assertRefused(
        protoOf(
            Wire.Operation.newBuilder()
                .setOpcode("constant")
                .setShape(Wire.Shape.newBuilder().setType(11).addDimensions(1L << 38))
                .setLiteral(ByteString.copyFrom(literal))),
        "less data than its shape takes");
  }

  private static void assertRefused(byte[] file, String cause) {
    assertThatThrownBy(() -> ProgramReader.parse(Program.of(file), ParseOptions.DEFAULTS))
        .isInstanceOf(HloException.class)
        .hasMessageContaining(cause);
  }

  private static byte[] protoOf(Wire.Operation.Builder operation) {
    Wire.Function entry =
        Wire.Function.newBuilder().setId(1).addOperations(operation.build().toByteString()).build();
    return Wire.Module.newBuilder()
        .setName("m")
        .addComputations(entry.toByteString())
        .setEntryId(1)
        .build()
        .toByteArray();
  }

  /** Bytecode of version 0, whose outermost block has one argument, of the first type. */
  private static byte[] artifactOfTypes(List<byte[]> types) {
    byte[] sizes = numbers(types.stream().mapToInt(type -> type.length << 1 | 1).toArray());
    return join(
        "ML\u00efR\u0001\0".getBytes(ISO_8859_1),
        section(0, join(numbers(1, 5), "vhlo\0".getBytes(ISO_8859_1))),
        section(1, numbers(1, 0)),
        section(2, join(types.toArray(byte[][]::new))),
        section(3, join(numbers(0, types.size(), 0, types.size()), sizes)),
        section(4, numbers(1, 1, 0, 0)));
  }

  private static byte[] section(int id, byte[] content) {
    return join(new byte[] {(byte) id}, numbers(content.length), content);
  }

  /** Each in the form of two bytes. */
  private static byte[] numbers(int... values) {
    return join(
        IntStream.of(values)
            .mapToObj(value -> new byte[] {(byte) (value << 2 | 2), (byte) (value >> 6)})
            .toArray(byte[][]::new));
  }

  private static byte[] join(byte[]... parts) {
    ByteArrayOutputStream whole = new ByteArrayOutputStream();
    List.of(parts).forEach(whole::writeBytes);
    return whole.toByteArray();
  }
}
