package dev.millrace.engine;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.millrace.frontend.Program;
import java.io.IOException;
import java.io.OutputStream;
import java.security.DigestOutputStream;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;
import java.util.Optional;
import java.util.OptionalLong;

/** Everything that an executable is made from, and so what its id is a hash of. */
record CompileKey(
    Program program,
    String platform,
    boolean runHloPasses,
    OptionalLong elidedConstantSeed,
    Optional<FeedLoop> feedLoop) {
  private static final int ID_BYTES = 16;

  /** The options as lines of text. Ids, and entries in the store, depend on this spelling. */
  String header() {
    String seed =
        elidedConstantSeed.isPresent()
            ? "elided-constant-seed=" + elidedConstantSeed.getAsLong() + "\n"
            : "";
    String loop =
        feedLoop.map(it -> "feed-loop=" + it.state() + " " + it.steps() + "\n").orElse("");
    return "platform=" + platform + "\nrun-hlo-passes=" + runHloPasses + "\n" + seed + loop + "\n";
  }

  String id() {
    try {
      MessageDigest digest = MessageDigest.getInstance("SHA-256");
      digest.update(header().getBytes(UTF_8));
      program.open().transferTo(new DigestOutputStream(OutputStream.nullOutputStream(), digest));
      return HexFormat.of().formatHex(digest.digest(), 0, ID_BYTES);
    } catch (NoSuchAlgorithmException | IOException e) {
      throw new IllegalStateException("every JDK has SHA-256, and memory can be read", e);
    }
  }

  CompileOptions options() {
    return new CompileOptions(Optional.of(platform), runHloPasses, elidedConstantSeed, feedLoop);
  }
}
