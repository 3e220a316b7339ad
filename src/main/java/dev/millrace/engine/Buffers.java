package dev.millrace.engine;

import dev.millrace.device.DeviceArray;
import dev.millrace.device.DeviceContext;
import dev.millrace.device.DeviceValue;
import dev.millrace.device.Input;
import dev.millrace.device.SharedDevice;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TokenLiteral;
import dev.millrace.tensor.TokenShape;
import dev.millrace.tensor.TupleShape;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;

/** The values that an engine keeps on its devices. To all but its owner, one does not exist. */
public final class Buffers {
  private final Platforms platforms;
  private final Executables executables;
  private final Limits limits;
  private final Map<String, Buffer> byId = new ConcurrentHashMap<>();

  Buffers(Platforms platforms, Executables executables, Limits limits) {
    this.platforms = platforms;
    this.executables = executables;
    this.limits = limits;
  }

  /** Copies a value to the default platform, for the owner whose name is empty. */
  public Buffer upload(Literal literal) {
    return upload(Value.of(literal), platforms.defaultName(), "");
  }

  /**
   * Copies a value to a device.
   *
   * @param place a device's id, or a platform's name for its first device
   */
  public Buffer upload(Value value, String place, String owner) {
    checkRoomFor(1);
    SharedDevice device = platforms.device(place);
    Input input = RuntimeInputs.of(value);
    // Making room waits for runners, which may wait for a permit, so none is held meanwhile.
    return register(owner, device, executables.makingRoom(() -> place(input, device)));
  }

  /**
   * Uploads a literal and frees its memory as it goes, so that it is never held twice. The literal
   * must not be read afterwards.
   */
  public Buffer move(Literal literal, String place, String owner) {
    checkRoomFor(1);
    SharedDevice device = platforms.device(place);
    Supplier<DeviceValue> transfer =
        () -> {
          try (var _ = device.admitTransfer();
              DeviceContext context = device.newContext()) {
            return context.move(literal);
          }
        };
    return register(owner, device, executables.makingRoom(transfer));
  }

  /** The same as a buffer for each array, which is how results are kept. */
  public Value uploadArrays(Literal literal, String place, String owner) {
    checkRoomFor(literal.leaves().size());
    SharedDevice device = platforms.device(place);
    try (DeviceValue value = executables.makingRoom(() -> place(Input.of(literal), device))) {
      return keep(value, owner);
    }
  }

  public Buffer get(String id, String owner) {
    Buffer buffer = byId.get(id);
    if (buffer == null || !buffer.owner().equals(owner)) {
      throw notFound(id);
    }
    return buffer;
  }

  public List<Buffer> list(String owner) {
    return byId.values().stream().filter(buffer -> buffer.owner().equals(owner)).toList();
  }

  /** A buffer that no id finds. Arrays that lie on the device already are shared. */
  Buffer keepUnlisted(Value value, String place) {
    SharedDevice device = platforms.device(place);
    Input input = RuntimeInputs.of(value);
    try (DeviceContext context = device.newContext()) {
      return new Buffer("", device, executables.makingRoom(() -> input.placeOn(context)), _ -> {});
    }
  }

  /** The same from a stream of raw bytes. */
  Buffer readUnlisted(InputStream raw, Shape shape, String place) throws IOException {
    SharedDevice device = platforms.device(place);
    DeviceValue value = executables.makingRoom(() -> device.allocate(shape));
    try (DeviceContext context = device.newContext()) {
      context.fill(value, raw);
    } catch (IOException | RuntimeException | Error e) {
      value.close();
      throw e;
    }
    return new Buffer("", device, value, _ -> {});
  }

  void checkRoomFor(long more) {
    long most = limits.get(Limit.BUFFERS);
    if (byId.size() + more > most) {
      throw Limit.BUFFERS.refusal(
          Fault.BUSY, "there would be more than " + most + " buffers; delete some");
    }
  }

  /** Makes a buffer of each array of a result, taking references of its own. */
  Value keep(DeviceValue result, String owner) {
    return keep(result.shape(), result.leaves().iterator(), owner);
  }

  void expire() {
    long lifetime = limits.time(Limit.BUFFER_LIFETIME).toNanos();
    byId.values().stream().filter(buffer -> buffer.idleNanos() > lifetime).forEach(Buffer::close);
  }

  int count() {
    return byId.size();
  }

  void clear() {
    byId.values().forEach(Buffer::close);
  }

  static MillraceException notFound(String id) {
    return new MillraceException(
        Fault.NOT_FOUND,
        "there is no buffer '%s'; it may have been deleted, or unused for longer than %s"
            .formatted(id, Limit.BUFFER_LIFETIME.property()));
  }

  private static DeviceValue place(Input input, SharedDevice device) {
    try (var _ = device.admitTransfer();
        DeviceContext context = device.newContext()) {
      return input.placeOn(context);
    }
  }

  private Value keep(Shape shape, Iterator<DeviceArray> leaves, String owner) {
    return switch (shape) {
      case ArrayShape _ -> {
        DeviceArray array = leaves.next().retain();
        yield register(owner, array.device(), new DeviceValue(array.shape(), List.of(array)));
      }
      case TokenShape _ -> Value.of(TokenLiteral.INSTANCE);
      case TupleShape tuple -> {
        List<Value> elements = new ArrayList<>();
        tuple.elements().forEach(element -> elements.add(keep(element, leaves, owner)));
        yield new Value.Tuple(elements);
      }
    };
  }

  private Buffer register(String owner, SharedDevice device, DeviceValue value) {
    Buffer buffer = new Buffer(owner, device, value, deleted -> byId.remove(deleted.id()));
    byId.put(buffer.id(), buffer);
    return buffer;
  }
}
