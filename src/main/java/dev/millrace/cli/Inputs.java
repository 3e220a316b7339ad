package dev.millrace.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.millrace.engine.GivenArguments;
import dev.millrace.engine.Invocation;
import dev.millrace.engine.Value;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.Signature;
import dev.millrace.tensor.TokenShape;
import dev.millrace.tensor.format.LiteralFormat;
import dev.millrace.tensor.format.RandomLiterals;
import dev.millrace.tensor.format.ReadBudget;
import dev.millrace.tensor.format.Refusals;
import dev.millrace.tensor.format.UncheckedValue;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.PushbackInputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The arguments and the infeed of a run, read once and checked against its signature. */
final class Inputs {
  private static final Pattern NAMED = Pattern.compile("(?s)([\\w.-]++)=(.*)");
  private static final Pattern JSON =
      Pattern.compile("(?s)\\s*+([\\[{\"].*|true|false|NaN|-?Infinity|-?\\d[\\d.eE+-]*+)");

  private final RunOptions options;
  private final Signature signature;

  /** Absent when the engine is to generate them all, different ones for each replica. */
  private final Optional<List<Value>> arguments;

  private final Optional<Literal> infeed;

  Inputs(RunOptions options, boolean randomByDefault, Signature signature) {
    this.options = options;
    this.signature = signature;
    if (options.infeedSteps.isEmpty() && !signature.infeeds().isEmpty()) {
      throw options.misuse(
          "the module has an infeed: say how often to feed it, with --infeed-steps");
    }
    if (options.infeed.isPresent() && signature.infeeds().isEmpty()) {
      throw options.misuse("the module has no infeed");
    }
    boolean random = options.random.orElse(randomByDefault);
    arguments =
        random && options.arguments().isEmpty()
            ? Optional.empty()
            : Optional.of(readArguments(random));
    Shape fed = signature.infeeds().size() == 1 ? signature.infeeds().getFirst() : null;
    infeed = options.infeed.map(word -> Refusals.at("--infeed", () -> read(word).toLiteral(fed)));
  }

  Invocation describe(Invocation invocation) {
    invocation.seed(options.seed).dimensions(options.dimensions.sizes);
    arguments.ifPresentOrElse(invocation::arguments, invocation::randomArguments);
    options.replicas.ifPresent(invocation::replicas);
    options.timeout.ifPresent(invocation::timeout);
    options.infeedSteps.ifPresent(
        steps ->
            infeed.ifPresentOrElse(
                value -> invocation.infeed(value, steps), () -> invocation.randomInfeed(steps)));
    return invocation;
  }

  private List<Value> readArguments(boolean random) {
    GivenArguments given = new GivenArguments();
    for (String word : options.arguments()) {
      Matcher named = NAMED.matcher(word);
      if (named.matches() && !Files.exists(Path.of(word))) {
        given.put(named.group(1), read(named.group(2)));
      } else {
        given.putFile(read(word));
      }
    }
    Map<Integer, Value> known = given.finish(signature);
    RandomLiterals generator = new RandomLiterals(options.seed);
    List<Value> all = new ArrayList<>();
    for (Shape shape :
        random
            ? GivenArguments.shapesOfAll(known, signature, options.dimensions.sizes)
            : signature.parameters()) {
      Value value = known.get(all.size());
      if (value == null && !random && !(shape instanceof TokenShape)) {
        throw Refusals.invalid(
            "argument %d is missing: the module's signature is %s. Give it, or use --random"
                .formatted(all.size(), signature));
      }
      all.add(value == null ? Value.of(generator.next(shape)) : value);
    }
    return all;
  }

  /** JSON, or the name of a file. */
  static UncheckedValue read(String word) {
    boolean inline = JSON.matcher(word).matches();
    try (InputStream in =
        inline ? new ByteArrayInputStream(word.getBytes(UTF_8)) : LocalFiles.open(Path.of(word))) {
      PushbackInputStream content = new PushbackInputStream(in, LiteralFormat.SIGNATURE_BYTES);
      byte[] start = content.readNBytes(LiteralFormat.SIGNATURE_BYTES);
      content.unread(start);
      LiteralFormat format =
          inline
              ? LiteralFormat.JSON
              : LiteralFormat.ofFileName(word.replaceFirst("\\.gz$", ""))
                  .or(() -> LiteralFormat.ofSignature(start))
                  .orElseThrow(
                      () ->
                          Refusals.unreadable(
                              "its name must end in .npy, .npz, .safetensors, .json, .pb or .bin"));
      return format.read(content, null, ReadBudget.UNLIMITED);
    } catch (IOException e) {
      throw Refusals.cannot("read", Path.of(word), e);
    } catch (MillraceException e) {
      throw Refusals.at(inline ? Refusals.quote(word) : word, e);
    }
  }
}
