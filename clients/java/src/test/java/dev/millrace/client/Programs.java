package dev.millrace.client;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Map;

final class Programs {
  static final String SCALE =
      """
      ENTRY main {
        w = f32[2] parameter(0)
        x = f32[2] parameter(1)
        ROOT y = f32[2] multiply(w, x)
      }""";

  private Programs() {}

  static String identity(String shape) {
    return "ENTRY main { ROOT x = " + shape + " parameter(0) }";
  }

  /** A step that adds each batch to its state, and sends out the sum so far. */
  static String runningSum(int size) {
    return """
    ENTRY main {
      state = s32[%1$d] parameter(0)
      batch = s32[%1$d] parameter(1)
      sum = s32[%1$d] add(state, batch)
      ROOT both = (s32[%1$d], s32[%1$d]) tuple(sum, sum)
    }"""
        .formatted(size);
  }

  static RemoteExecutable runningSum(MillraceClient client, int size, int steps) {
    return client.compile(
        runningSum(size).getBytes(UTF_8), Map.of("feedLoop.state", 1, "feedLoop.steps", steps));
  }
}
