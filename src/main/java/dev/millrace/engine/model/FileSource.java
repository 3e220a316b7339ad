package dev.millrace.engine.model;

import dev.millrace.engine.Buffer;
import dev.millrace.engine.CompileOptions;
import dev.millrace.engine.Limit;
import dev.millrace.engine.Value;
import dev.millrace.engine.model.ModelServices.HeldExecutable;
import dev.millrace.engine.store.Contents;
import dev.millrace.engine.store.VersionRecord;
import dev.millrace.frontend.Program;
import dev.millrace.hlo.HloException;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.HostMemory;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.Signature;
import dev.millrace.tensor.format.ArchiveNames;
import dev.millrace.tensor.format.Checkpoint;
import dev.millrace.tensor.format.ParameterNames;
import dev.millrace.tensor.format.RawFormat;
import dev.millrace.tensor.format.Refusals;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.zip.GZIPInputStream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A version in someone's files. They are not copied, but kept open until this is closed. */
final class FileSource implements VersionSource {
  private static final Logger log = LoggerFactory.getLogger(FileSource.class);

  private final ModelServices services;
  private final Program program;
  private final Checkpoint checkpoint;
  private final String executableId;
  private final Signature signature;
  private final SortedMap<Integer, String> keys = new TreeMap<>();
  private final List<String> digests = new ArrayList<>();
  private @Nullable VersionRecord stored;

  /** Compiles the program and matches the weights to it, without reading them. */
  FileSource(Path programFile, List<Path> weights, ModelServices services) {
    this.services = services;
    program = read(programFile, services.limits().get(Limit.HLO_SIZE));
    try (HeldExecutable held = compile()) {
      executableId = held.executable().id();
      signature = held.executable().signature();
    } catch (HloException e) {
      String line = e.line() > 0 ? ":" + e.line() + ":" + e.column() : "";
      throw Refusals.at(VersionFiles.nameOf(programFile) + line, e);
    }
    checkpoint = Checkpoint.open(weights);
    try {
      bindAll(programFile);
    } catch (RuntimeException e) {
      checkpoint.close();
      throw e;
    }
  }

  Set<String> keysOfFiles() {
    return checkpoint.keys();
  }

  /**
   * A key of an earlier version's weights for which this one has a parameter but no weight. Such a
   * version would run, but take its weights for inputs.
   */
  Optional<String> lacksAWeightOf(Set<String> earlier) {
    ParameterNames names = new ParameterNames(signature);
    // Another program numbers its parameters in another way.
    boolean byNumber = keys.isEmpty() && signature.parameters().size() > earlier.size();
    return earlier.stream()
        .filter(key -> byNumber || ArchiveNames.position(key).isEmpty())
        .filter(
            key -> {
              OptionalInt position = names.find(key);
              return position.isPresent() && !keys.containsKey(position.getAsInt());
            })
        .findFirst();
  }

  @Override
  public String executableId() {
    return executableId;
  }

  @Override
  public long weightBytes() {
    return keys.values().stream().mapToLong(key -> checkpoint.shape(key).byteSize()).sum();
  }

  @Override
  public boolean batching() {
    return true;
  }

  @Override
  public HeldExecutable compile() {
    return services.hold(program, CompileOptions.DEFAULTS, Caller.DEFAULT.id());
  }

  @Override
  public Map<Integer, Shape> weightShapes() {
    Map<Integer, Shape> shapes = new TreeMap<>();
    keys.forEach(
        (position, key) -> {
          Shape expected = signature.parameters().get(position);
          shapes.put(
              position, expected.admits(checkpoint.shape(key)) ? checkpoint.shape(key) : expected);
        });
    return shapes;
  }

  @Override
  public Buffer loadWeight(int parameter, String platform) {
    Literal array =
        checkpoint.read(
            Objects.requireNonNull(keys.get(parameter)), signature.parameters().get(parameter));
    try {

      return services.keep(Value.of(array), platform);
    } finally {
      HostMemory.discard(array);
    }
  }

  @Override
  public synchronized VersionRecord stored(int number) throws IOException {
    if (stored == null) {
      Contents contents = services.store().contents();
      List<VersionRecord.Weight> weights = new ArrayList<>();
      for (Map.Entry<Integer, String> key : keys.entrySet()) {
        Literal array = checkpoint.read(key.getValue(), signature.parameters().get(key.getKey()));
        digests.add(contents.add(RawFormat.open(array)));
        weights.add(
            new VersionRecord.Weight(key.getKey(), array.shape().toString(), digests.getLast()));
        HostMemory.discard(array);
      }
      try (HeldExecutable held = compile()) {
        digests.add(contents.add(services.sourceOf(held.executable())));
      }
      stored = new VersionRecord(number, digests.getLast(), weights, batching());
    }
    return stored;
  }

  @Override
  public synchronized void close() {
    services.store().contents().release(digests);
    digests.clear();
    checkpoint.close();
  }

  private void bindAll(Path programFile) {
    ParameterNames names = new ParameterNames(signature);
    List<String> unused = names.unusedAmong(checkpoint.keys());
    Set<String> skipped = Set.copyOf(unused);
    checkpoint.keys().stream()
        .filter(key -> !skipped.contains(key))
        .forEach(key -> bind(key, names.position(key)));
    if (!unused.isEmpty()) {
      log.info(
          "{} does not use the weights {}",
          programFile,
          unused.stream().map(Refusals::quote).toList());
    }
  }

  private void bind(String key, int position) {
    String name = signature.parameterNames().get(position);
    String other = keys.put(position, key);
    if (other != null) {
      throw Refusals.invalid(
          "%s and %s both name %s".formatted(Refusals.quote(other), Refusals.quote(key), name));
    }
    Shape expected = signature.parameters().get(position);
    ArrayShape stated = checkpoint.shape(key);
    boolean settledOnReading =
        stated.type().bytes() == 1
            && expected instanceof ArrayShape array
            && array.dimensions().equals(stated.dimensions());
    if (!expected.admits(stated) && !settledOnReading) {
      throw Refusals.invalid(
          "the weight %s is %s, but %s is %s"
              .formatted(Refusals.quote(key), stated, name, expected));
    }
  }

  private static Program read(Path file, long maxBytes) {
    AtomicLong bytes = new AtomicLong();
    try (InputStream stored = Files.newInputStream(file);
        InputStream in = file.toString().endsWith(".gz") ? new GZIPInputStream(stored) : stored) {
      return Program.read(
          in,
          more -> {
            // It is charged ahead of what it has read. The compiler checks the exact size.
            if (bytes.getAndAdd(more) > maxBytes) {
              throw Limit.HLO_SIZE.refusal(
                  Fault.TOO_LARGE, file + " has more than " + maxBytes + " bytes");
            }
          });
    } catch (IOException e) {
      throw Refusals.cannot("read", file, e);
    }
  }
}
