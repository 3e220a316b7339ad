package dev.millrace.hlo.text;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.verify.HloVerifier;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.Fault;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

class HloParserTest {
  private static final String PLAIN =
      """
      HloModule module

      ENTRY main {
        x = f32[2]{0} parameter(0)
        ROOT y = f32[2]{0} negate(x), metadata={op_name="a\\nb"}
      }
      """;

  static Stream<String> spellings() {
    String escaped = PLAIN.replace("\\", "\\\\").replace("\n", "\\n");
    return Stream.of(
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace("  ", "\t").replace(" = ", "\u00a0=\t"),
        PLAIN.replace("\n", " // it's }\n").replace("(x)", "(/*index=0*/x)"),
        PLAIN.replace("HloModule module", ""),
        PLAIN.replace("HloModule module", "HloModule module:"),
        PLAIN.replace("ENTRY ", "").replace("ROOT ", ""),
        PLAIN.replace("ENTRY main {", "").replace("\n}", ""),
        PLAIN.replace("{0}", ""),
        PLAIN.replace("f32[2]{0} negate", "negate"),
        "Here it is:\n```hlo\n" + PLAIN + "```\nThanks!",
        "'" + escaped + "'",
        "b'" + escaped + "'\n",
        "\"" + escaped.replace("\"", "\\\"") + "\"",
        escaped,
        """
        HloModule module, is_scheduled=true, input_output_alias={ {}: (0, {}, may-alias) }

        FileNames
        1 "model.py"

        FunctionNames

        StackFrames
        1 {file_location_id=1 parent_frame_id=1}

        %unused (a: f32[]) -> f32[] {
          ROOT %a = f32[] parameter(0)
        }, execution_thread="host"

        ENTRY %main (x: f32[2]) -> f32[2] {
          ROOT %y = f32[2]{0} negate(f32[2]{0} %x), metadata={op_name="a\\nb"}
          %x = f32[2]{0} parameter(0)
        }
        """);
  }

  @ParameterizedTest
  @MethodSource("spellings")
  void readsTextAsPeopleHaveIt(String text) {
    assertThat(HloPrinter.print(HloParser.parse(text))).isEqualTo(PLAIN);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          f32[2]           | f32[2] {1, 2.5e1,}       | {1, 25}
          f32[4]           | {-0, -inf, -nan, .5}     | {-0, -inf, -nan, 0.5}
          f32[]            | nan(0x1)                 | nan(0x1)
          f16[]            | 0.1                      | 0.099975586
          u64[2]           | {18446744073709551615,-1}| {18446744073709551615, 18446744073709551615}
          pred[2]          | {1, false}               | {true, false}
          s4[2,0]          | { {}, {} }               | {{}, {}}
          (s32[], f32[1])  | (s32[] 1, f32[1]{0} {2}) | (1, {2})
          (s32[], c64[])   | (s32[], c64[]) (1,(2,3)) | (1, (2, 3))
          """)
  void readsLiterals(String shape, String written, String printed) {
    assertThat(HloPrinter.print(HloParser.parse("c = " + shape + " constant(" + written + ")")))
        .contains("constant(" + printed + ")");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
          {{0,2},{1,3}}                                       | [[0, 2], [1, 3]]
          [2,2]<=[4]                                          | [[0, 1], [2, 3]]
          [3,2]<=[2,3]T(1,0)                                  | [[0, 3], [1, 4], [2, 5]]
          mesh['x'=2,'y'=3] {'x'}                             | [[0, 3], [1, 4], [2, 5]]
          mesh['x'=2,'y'=1,'z'=2] {'z','y','x'}               | [[0, 2, 1, 3]]
          mesh['x'=4,'y'=2] {'x':(2)2}                        | [[0, 2], [1, 3], [4, 6], [5, 7]]
          mesh['x'=2,'y'=2], device_ids=(3,2,1,0) {'y'}       | [[3, 2], [1, 0]]
          mesh['x'=2,'y'=2], device_ids=([2,2]T(1,0)) {'y'}   | [[0, 2], [1, 3]]
          """)
  void readsReplicaGroups(String written, String groups) {
    Instruction root =
        root("x = f32[] parameter(0) y = f32[] collective-broadcast(x), replica_groups=" + written);
    assertThat(root.attributes(Attributes.Collective.class).participants().groups())
        .hasToString(groups);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
          y = f32[2] negate(x                       | 20 | expected ',' or ')', but found the end
          y = f33[2] negate(x)                      |  5 | expected an element type
          y = f32[-2] negate(x)                     |  9 | expected the size of a dimension
          y = f32[2]{1} negate(x)                   | 11 | lists each of the 1 dimensions once
          y = f32[2] negate(z)                      | 19 | instruction 'z' is not defined
          y = f32[2] negate(y)                      | 19 | 'y' depends on itself
          x = f32[2] negate(x)                      |  1 | 'x' is defined twice
          y = f32[2] negate(f32[3] x)               | 26 | 'x' is f32[2], but is written as f32[3]
          y = f32[2] call(x), to_apply=f            | 30 | computation 'f' is not defined
          y = f32[2] call(x), to_apply=main         | 30 | 'main' depends on itself
          y = f32[2] reverse(x)                     |  1 | expected the attribute dimensions
          y = f32[2] reverse(x), dimensions={0}x    | 38 | expected the end of dimensions
          y = pred[2] compare(x, x), direction=UP   | 38 | one of [EQ, NE, LT, LE, GT, GE]
          y = pred[2] compare(x, x), direction=LT, type=SIGNED | 1 | does not fit operands of type f32
          y = f32[2] negate(x), metadata={a="}      | 35 | expected a quote to close
          y = f32[2] negate(x), twist=1             | 23 | attribute 'twist' of negate (line 2)
          y = u8[] constant(300)                    | 19 | a value in the range of u8
          y = s32[] constant(1.5)                   | 20 | a value in the range of s32
          y = f16[] constant(1e5)                   | 20 | a value in the range of f16
          y = f32[2] constant({1})                  | 23 | dimension 0 of f32[2] has 2
          y = f32[2] constant({1, 2, 3})            | 28 | dimension 0 of f32[2] has 2
          y = f32[1000000000000] constant({1})      | 33 | but the text is shorter
          y = f32[4294967296,4294967296] iota()     |  5 | too large for any device
          y = f32[99999999999999999999] iota()      |  9 | at most 64 bits
          y = f32[2] constant({...})                | 21 | --xla_dump_large_constants
          y = reshape(x)                            |  1 | must be written
          """)
  void saysWhereAndWhatIsWrong(String line, int column, String message) {
    String text = "x = f32[2] parameter(0)\n" + line;
    HloException error = refusal(text);

    assertThat(error).hasMessageContaining(message);
    assertThat(error.line()).isEqualTo(2);
    assertThat(error.column()).isEqualTo(column);
    assertThat(SourceText.excerpt(text, error.line(), error.column())).isEqualTo(line);
  }

  @Test
  void listsEverythingUnsupportedAtOnce() {
    HloException error =
        refusal(
            """
            x = f32[?] parameter(0)
            a = token[] teleport(x)
            b = f32[] custom-call(x), custom_call_target="my_kernel"
            c = token[] teleport(x)
            """);
    assertThat(error.fault()).isEqualTo(Fault.UNSUPPORTED);
    assertThat(error)
        .hasMessageContainingAll(
            "'<=N' (line 1)", "opcode 'teleport' (lines 2, 4)", "target 'my_kernel' (line 3)");
  }

  @Test
  void namesOtherFormatsAndHowToGetHlo() {
    assertThat(refusal("{ lambda ; a:f32[]. let in (a,) }")).hasMessageContaining("jaxpr");
    assertThat(refusal("H\0l\0o\0")).hasMessageContaining("byte-order mark");
    assertThat(refusal("")).hasMessageContaining("expected a computation");
  }

  @Test
  void keepsLineNumbersInsideAFenceAndBoundsExcerpts() {
    String text =
        "prose\n```\nc = s32[9000] constant({"
            + "1,".repeat(4000)
            + "oops"
            + ",1".repeat(4999)
            + "})\n```";
    HloException error = refusal(text);

    assertThat(error.line()).isEqualTo(3);
    assertThat(SourceText.excerpt(text, error.line(), error.column()))
        .contains("oops")
        .hasSizeLessThan(200);
  }

  @Test
  void fillsElidedConstantsOnRequest() {
    ParseOptions filling =
        ParseOptions.DEFAULTS.withElidedConstants(s -> ArrayLiteral.ofLongs(s, 7));
    assertThat(HloPrinter.print(HloParser.parse("c = (s32[], s8[1]) constant({...})", filling)))
        .contains("constant((7, {7}))");
  }

  @Test
  void ordersInstructionsByControlPredecessors() {
    HloModule module =
        HloParser.parse(
            """
            t = token[] after-all()
            late = token[] outfeed(t, t), control-predecessors={%early}
            early = token[] outfeed(t, t)
            """);
    assertThat(module.entry().instructions())
        .extracting(Instruction::name)
        .containsExactly("t", "early", "late");
  }

  @Test
  void expandsAsynchronousSugar() {
    Instruction done =
        root(
            """
            x = f32[2] parameter(0)
            start = ((f32[2]), f32[2], s32[]) reverse-start(x), dimensions={0}
            done = f32[2] reverse-done(start)
            """);
    assertThat(done.opcode()).isEqualTo(Opcode.ASYNC_DONE);
    assertThat(done.operand(0).attributes(Attributes.Call.class).callee().root().opcode())
        .isEqualTo(Opcode.REVERSE);
  }

  @Test
  void readsDefinitionsInPlaceAndAVectorOfStarts() {
    Instruction root =
        root(
            """
            x = f32[4,4] parameter(0)
            y = f32[2,2] dynamic-slice(x, s32[2] constant({1, 2})), dynamic_slice_sizes={2,2}
            z = f32[2,2] map(y), to_apply={ a = f32[] parameter(0) b = f32[] negate(a) }
            """);
    assertThat(root.operand(0).operands()).hasSize(3);
  }

  @Test
  void takesLongChainsInEitherOrder() {
    String backwards =
        IntStream.range(0, 100_000)
            .mapToObj(i -> "v" + i + " = f32[] negate(v" + (i + 1) + ")\n")
            .collect(Collectors.joining("", "ROOT ", "v100000 = f32[] parameter(0)"));
    assertThat(root(backwards).name()).isEqualTo("v0");
  }

  @Test
  void limitsNameTheirProperties() {
    ParseOptions tight =
        new ParseOptions(
            new ParseOptions.Limit(5, "most"),
            new ParseOptions.Limit(2, "tuples"),
            new ParseOptions.Limit(1, "calls"),
            Optional.empty());
    assertThatThrownBy(() -> HloParser.parse("a = token[] after-all()\n".repeat(6), tight))
        .hasMessageEndingWith("limit of 5; raise most");
    assertThatThrownBy(() -> HloParser.parse("a = ((())) parameter(0)", tight))
        .hasMessageEndingWith("limit of 2; raise tuples");
    assertThatThrownBy(() -> HloParser.parse(callChain(2), tight))
        .hasMessageEndingWith("limit of 1; raise calls");
  }

  @Test
  void deepNestingIsRefusedWithoutOverflowingTheStack() {
    Stream.of(
            "a = " + "(".repeat(100_000),
            "a = f32[] " + "negate(f32[] ".repeat(100_000),
            "a = f32[" + "1,".repeat(100_000),
            callChain(20_000))
        .forEach(text -> assertThat(refusal(text).fault()).isEqualTo(Fault.TOO_LARGE));
  }

  @Test
  void shortTextCannotStandForAVastModule() {
    String doubling = repeated(40, "v# = dot(v@, v@)\n");
    assertThat(refusal("v0 = f32[1] parameter(0)\n" + doubling))
        .hasMessageContaining("more than 64 dimensions");
    String groups =
        repeated(1100, "v# = collective-broadcast(v@), replica_groups=[1,4096]<=[4096]\n");
    assertThat(refusal("v0 = f32[1] parameter(0)\n" + groups)).hasMessageContaining("ids in all");
  }

  private static String repeated(int times, String line) {
    return IntStream.range(0, times)
        .mapToObj(i -> line.replace("@", "" + i).replace("#", "" + (i + 1)))
        .collect(Collectors.joining());
  }

  private static String callChain(int depth) {
    return IntStream.range(0, depth)
        .mapToObj(i -> "c" + (i + 1) + " { a = () call(), to_apply=c" + i + " }\n")
        .collect(Collectors.joining("", "c0 { a = () tuple() }\n", ""));
  }

  private static Instruction root(String text) {
    HloModule module = HloParser.parse(text);
    HloVerifier.verify(module);
    return module.entry().root();
  }

  private static HloException refusal(String text) {
    return catchThrowableOfType(HloException.class, () -> HloParser.parse(text));
  }
}
