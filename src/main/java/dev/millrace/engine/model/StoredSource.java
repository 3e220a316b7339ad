package dev.millrace.engine.model;

import dev.millrace.engine.Buffer;
import dev.millrace.engine.model.ModelServices.HeldExecutable;
import dev.millrace.engine.store.VersionRecord;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.format.RawFormat;
import dev.millrace.tensor.format.ShapeText;
import java.io.IOException;
import java.io.InputStream;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;

/** A version in the store. Its contents stay there at least until this is closed. */
final class StoredSource implements VersionSource {
  private final VersionRecord record;
  private final Caller owner;
  private final ModelServices services;
  private final long weightBytes;
  private final Map<Integer, VersionRecord.Weight> weights = new TreeMap<>();
  private volatile Map<Integer, Buffer> atHand = Map.of();

  StoredSource(VersionRecord record, Caller owner, ModelServices services) {
    this.record = record;
    this.owner = owner;
    this.services = services;
    record.weights().forEach(weight -> weights.put(weight.parameter(), weight));
    weightBytes =
        record.weights().stream()
            .mapToLong(weight -> RawFormat.byteSize(ShapeText.parse(weight.shape())))
            .sum();
    services.store().contents().retain(record.digests());
  }

  VersionRecord record() {
    return record;
  }

  /** Names buffers that hold some of the weights already, so that loading shares their memory. */
  void setAtHand(Map<Integer, Buffer> buffers) {
    atHand = buffers;
  }

  @Override
  public String executableId() {
    return record.executable();
  }

  @Override
  public long weightBytes() {
    return weightBytes;
  }

  @Override
  public boolean batching() {
    return record.batching();
  }

  @Override
  public HeldExecutable compile() {
    try {
      return services.hold(
          executableId(), owner.id(), () -> services.store().contents().open(record.program()));
    } catch (IOException e) {
      throw services.store().failure("read a program from", e);
    }
  }

  @Override
  public Map<Integer, Shape> weightShapes() {
    Map<Integer, Shape> shapes = new TreeMap<>();
    weights.forEach((parameter, weight) -> shapes.put(parameter, ShapeText.parse(weight.shape())));
    return shapes;
  }

  @Override
  public Buffer loadWeight(int parameter, String platform) {
    return load(Objects.requireNonNull(weights.get(parameter)), platform);
  }

  @Override
  public VersionRecord stored(int number) {
    return record;
  }

  @Override
  public void close() {
    services.store().contents().release(record.digests());
  }

  private Buffer load(VersionRecord.Weight weight, String platform) {
    Buffer given = atHand.get(weight.parameter());
    if (given != null) {
      return services.keep(given, platform);
    }
    try (InputStream in = services.store().contents().open(weight.digest())) {
      return services.keep(in, ShapeText.parse(weight.shape()), platform);
    } catch (IOException e) {
      throw services.store().failure("read weights from", e);
    }
  }
}
