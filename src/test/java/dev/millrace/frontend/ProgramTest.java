package dev.millrace.frontend;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.hlo.text.ParseOptions;
import java.nio.charset.Charset;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ProgramTest {
  private static final String HLO =
      "HloModule m\nENTRY e {\n  ROOT c = f32[] constant(1) // \u00e9\n}";

  @ParameterizedTest
  @ValueSource(strings = {"UTF-8", "UTF-16LE", "UTF-16BE"})
  void readsTextAfterAByteOrderMark(String charset) {
    Program program = Program.of(("\ufeff" + HLO).getBytes(Charset.forName(charset)));
    assertThat(program.text()).isEqualTo(HLO);
    assertThat(ProgramReader.read(program, ParseOptions.DEFAULTS).name()).isEqualTo("m");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "module @jit_f attributes {mhlo.num_replicas = 1 : i32} {",
        "#loc1 = loc(\"x\")\nmodule {",
        "// from an HloModule\r\nmodule {\r\n  func.func @main",
        "\"builtin.module\"() ({",
        "func.func @main() {",
        "'module @m {\\n}'",
        "Try this:\n```mlir\nmodule {\n}\n```"
      })
  void knowsMlir(String text) {
    assertThat(Program.of(text).format()).isEqualTo(ProgramFormat.STABLEHLO_TEXT);
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "\n" + HLO, "\n\n\n" + HLO, "module {\n  c = f32[] constant(1)\n}"})
  void takesTheRestForHlo(String text) {
    assertThat(Program.of(text).format()).isEqualTo(ProgramFormat.HLO_TEXT);
  }

  @Test
  void knowsTheBinaryForms() {
    String module = "\n\u000bjit__lambda\u0012\u0006main.1\u001a";
    assertThat(formatOf(module)).isEqualTo(ProgramFormat.HLO_MODULE_PROTO);
    assertThat(formatOf("\n\u00a0\u0003" + module)).isEqualTo(ProgramFormat.HLO_PROTO);
    assertThat(formatOf("ML\u00efR\r")).isEqualTo(ProgramFormat.STABLEHLO_BYTECODE);
    assertThat(formatOf("0\0\0\0\0\0*\0")).isEqualTo(ProgramFormat.JAX_EXPORT);
  }

  private static ProgramFormat formatOf(String bytes) {
    return Program.of(bytes.getBytes(ISO_8859_1)).format();
  }
}
