package dev.millrace.frontend;

import static dev.millrace.testing.ExportedPrograms.bytes;
import static dev.millrace.testing.ExportedPrograms.program;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.text.ParseOptions;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.Signature;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class BinaryProgramTest {
  private static final String ARTIFACT = "assorted-1.17.0.mlirbc";

  @Test
  void anExportNamesItsParametersAndResults() {
    Signature signature = parse(program("classifier.jax")).signature();
    assertThat(signature)
        .hasToString(
            "(params['dense']['b']: f32[3], params['dense']['w']: f32[2,3], x: f32[b,2])"
                + " -> (f32[3], f32[b,3])");
    assertThat(signature.resultNames()).containsExactly("aux.mean", "logits");
  }

  @Test
  void anExportTakesItsUnusedArgumentsAndHidesThePlatform() {
    assertThat(parse(program("unused.jax")).signature())
        .hasToString(
            "(params['spare']: f32[1], params['w']: f32[2], arg2: s32[], key: u32[2]) -> f32[2]");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '"',
      textBlock =
          """
          result[0] result[1]                 | output0 output1
          result[0] result[1]['loss']         | output0 loss
          result[0]['a'] result[1]['a']       | 0.a 1.a
          result.state.w result['layers'][2]  | state.w layers.2
          result['a.b'] result['a']['b']      | output0 output1
          """)
  void resultsAreNamedByTheirKeys(String paths, String names) {
    List<Shape> shapes = Collections.nCopies(2, ArrayShape.of(ElementType.F32));
    assertThat(ResultNames.of(List.of(paths.split(" ")), shapes)).containsExactly(names.split(" "));
  }

  @Test
  void aPartitionedProtoShowsHowManyPartitionsItHas() {
    HloModule module = parse(program("partitioned.pb")).module();
    assertThat(module.partitionCount()).isEqualTo(4);
    assertThat(module.replicaCount()).isOne();
  }

  @Test
  void constantsStayWhereTheyLieInTheFile() {
    byte[] file = bytes("baked.jax");
    Program offHeap = Program.of(Arrays.copyOf(file, file.length + (1 << 16)));
    MemorySegment weights =
        parse(offHeap)
            .module()
            .instructions(Opcode.CONSTANT::equals)
            .map(it -> it.attributes(Attributes.Constant.class).value().leaves().getFirst())
            .filter(it -> it.shape().rank() == 2)
            .findFirst()
            .orElseThrow()
            .data();
    assertThat(weights.isNative()).isTrue();
    assertThat(offHeap.bytes().asOverlappingSlice(weights)).isPresent();
  }

  @ParameterizedTest
  @ValueSource(strings = {ARTIFACT, "assorted-0.9.0.mlirbc", "classifier.jax", "optimized-dump.pb"})
  void aFileThatIsCutOffSaysSo(String file) {
    byte[] whole = bytes(file);
    for (int length = 64; length < whole.length - 8; length += 13) {
      Program start = Program.of(Arrays.copyOf(whole, length));
      assertRefused(start, Fault.HLO_SYNTAX, "cut off");
    }
  }

  @Test
  void whatIsTooNewIsRefusedByName() {
    assertRefused(edited("sort_v1", "sort_v9"), Fault.UNSUPPORTED, "vhlo.sort_v9", "v1.17.0");
    assertRefused(edited("_v1.17.0", "_v2.17.0"), Fault.UNSUPPORTED, "StableHLO_v2.17.0");
    assertRefused(edited("R\r", "R\u000f"), Fault.UNSUPPORTED, "version 7 of MLIR's bytecode");
    assertRefused(edited("vhlo\0", "tosa\0"), Fault.UNSUPPORTED, "serialize_portable_artifact");
  }

  @Test
  void aLaterMinorReleaseIsJudgedByWhatItUses() {
    assertThat(parse(edited("_v1.17.0", "_v1.99.0")).signature())
        .isEqualTo(parse(program(ARTIFACT)).signature());
  }

  @ParameterizedTest
  @ValueSource(strings = {ARTIFACT, "classifier.jax", "assorted.pb"})
  void theLimitOnInstructionsHolds(String file) {
    ParseOptions usual = ParseOptions.DEFAULTS;
    ParseOptions few =
        new ParseOptions(
            new ParseOptions.Limit(9, "some.limit"),
            usual.tupleDepth(),
            usual.callDepth(),
            Optional.empty());
    assertThatThrownBy(() -> ProgramReader.parse(program(file), few))
        .hasMessageContaining("raise some.limit");
  }

  private static Program edited(String from, String to) {
    String file = new String(bytes(ARTIFACT), ISO_8859_1);
    assertThat(file).contains(from);
    return Program.of(file.replace(from, to).getBytes(ISO_8859_1));
  }

  private static void assertRefused(Program program, Fault fault, String... phrases) {
    assertThatThrownBy(() -> parse(program), "%s", program)
        .isInstanceOfSatisfying(
            HloException.class, e -> assertThat(e.fault()).as("%s", e).isEqualTo(fault))
        .hasMessageContainingAll(phrases);
  }

  private static ParsedProgram parse(Program program) {
    return ProgramReader.parse(program, ParseOptions.DEFAULTS);
  }
}
