package dev.millrace.engine;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import dev.millrace.engine.store.Digests;
import dev.millrace.frontend.Program;
import dev.millrace.tensor.format.ReadBudget;
import java.io.BufferedInputStream;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.SequenceInputStream;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Everything that an executable is made from, and so what its id is a hash of. */
record CompileKey(
    Program program,
    String platform,
    boolean runHloPasses,
    OptionalLong elidedConstantSeed,
    Optional<FeedLoop> feedLoop) {
  private static final int LONGEST_HEADER = 256 << 10;
  private static final Pattern HEADER =
      Pattern.compile(
          "platform=(.+)\nrun-hlo-passes=(true|false)\n(?:elided-constant-seed=(-?\\d{1,19})\n)?"
              + "(?:feed-loop=(\\d{1,9}) (-1|\\d{1,19})\n)?(?:bound-parameters=([\\d ]+)\n)?\n");

  /** The inverse of {@link #open}. Reads to the end of the stream. */
  static CompileKey read(InputStream source) throws IOException {
    InputStream in = new BufferedInputStream(source);
    in.mark(LONGEST_HEADER);
    Matcher header = HEADER.matcher(new String(in.readNBytes(LONGEST_HEADER), ISO_8859_1));
    if (!header.lookingAt()) {
      throw new IOException("it does not start with options that this release knows");
    }
    in.reset();
    in.skipNBytes(header.end());
    String seed = header.group(3);
    List<Integer> bound =
        Stream.ofNullable(header.group(6))
            .flatMap(Pattern.compile(" ")::splitAsStream)
            .map(Integer::valueOf)
            .toList();
    return new CompileKey(
        Program.read(in, ReadBudget.UNLIMITED),
        header.group(1),
        Boolean.parseBoolean(header.group(2)),
        seed == null ? OptionalLong.empty() : OptionalLong.of(Long.parseLong(seed)),
        Optional.ofNullable(header.group(4))
            .map(
                state ->
                    new FeedLoop(Integer.parseInt(state), Long.parseLong(header.group(5)), bound)));
  }

  /** The options and then the program, as the store keeps them. */
  InputStream open() {
    return new SequenceInputStream(
        new ByteArrayInputStream(header().getBytes(UTF_8)), program.open());
  }

  /** The options as lines of text. Ids, and entries in the store, depend on this spelling. */
  private String header() {
    String seed =
        elidedConstantSeed.isPresent()
            ? "elided-constant-seed=" + elidedConstantSeed.getAsLong() + "\n"
            : "";
    String loop =
        feedLoop.map(it -> "feed-loop=" + it.state() + " " + it.steps() + "\n").orElse("");
    String bound =
        feedLoop
            .map(FeedLoop::bound)
            .filter(it -> !it.isEmpty())
            .map(
                it ->
                    it.stream()
                        .map(String::valueOf)
                        .collect(joining(" ", "bound-parameters=", "\n")))
            .orElse("");
    return "platform=%s\nrun-hlo-passes=%s\n%s%s%s\n"
        .formatted(platform, runHloPasses, seed, loop, bound);
  }

  String id() {
    try {
      return Digests.idOf(open());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  CompileKey withEndlessLoop() {
    return new CompileKey(
        program,
        platform,
        runHloPasses,
        elidedConstantSeed,
        feedLoop.map(it -> new FeedLoop(it.state(), Invocation.ENDLESS, it.bound())));
  }

  CompileOptions options() {
    return new CompileOptions(Optional.of(platform), runHloPasses, elidedConstantSeed, feedLoop);
  }
}
