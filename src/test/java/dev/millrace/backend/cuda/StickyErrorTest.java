package dev.millrace.backend.cuda;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;

class StickyErrorTest {
  private static final Pattern ERROR = Pattern.compile("(CUDA_ERROR_\\w+) += (\\d+)");

  @Test
  void agreesWithNvidiasHeader() throws IOException {
    Path header = NvrtcTest.TOOLS.resolve("13/targets/x86_64-linux/include/cuda.h");
    assumeTrue(
        Files.exists(header) || "true".equals(System.getenv("CI")),
        "cuda.h is not installed: run scripts/install-cuda-tools");
    String text = Files.readString(header);
    List<StickyError> seen = new ArrayList<>();
    for (Matcher error = ERROR.matcher(text); error.find(); ) {
      String comment = text.substring(text.lastIndexOf("/**", error.start()), error.start());
      StickyError sticky = StickyError.of(Integer.parseInt(error.group(2))).orElse(null);
      if (sticky == null) {
        assertThat(comment).as(error.group(1)).doesNotContain("relaunched");
      } else {
        assertThat(sticky.symbol()).isEqualTo(error.group(1));
        seen.add(sticky);
      }
    }
    assertThat(seen).containsExactly(StickyError.values());
  }
}
