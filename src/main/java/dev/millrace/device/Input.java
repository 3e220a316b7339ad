package dev.millrace.device;

import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TupleLiteral;
import dev.millrace.tensor.TupleShape;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;

/** A value on its way to a device. Each of its arrays is on the host or on some device. */
public record Input(Shape shape, List<Leaf> leaves) {
  /** One array. */
  public sealed interface Leaf {}

  /** An array that must be uploaded. */
  public record OnHost(ArrayLiteral array) implements Leaf {}

  /** An array that someone else holds, and so may have deleted by the time it is wanted. */
  public record OnDevice(DeviceArray array) implements Leaf {}

  public static Input of(Literal literal) {
    return new Input(literal.shape(), literal.leaves().stream().<Leaf>map(OnHost::new).toList());
  }

  public static Input of(DeviceValue value) {
    return new Input(value.shape(), value.leaves().stream().<Leaf>map(OnDevice::new).toList());
  }

  public static Input tuple(List<Input> elements) {
    return new Input(
        new TupleShape(elements.stream().map(Input::shape).toList()),
        elements.stream().flatMap(element -> element.leaves().stream()).toList());
  }

  /** The value on a context's device. Arrays that are there already are shared, not copied. */
  public DeviceValue placeOn(DeviceContext context) {
    List<Literal> onHost = new ArrayList<>();
    for (Leaf leaf : leaves) {
      if (leaf instanceof OnHost(ArrayLiteral array)) {
        onHost.add(array);
      }
    }
    return Holdings.allOrNone(
        held -> {
          Iterator<DeviceArray> uploaded =
              onHost.isEmpty()
                  ? List.<DeviceArray>of().iterator()
                  : held.add(context.upload(new TupleLiteral(onHost))).leaves().iterator();
          List<DeviceArray> arrays = new ArrayList<>();
          for (Leaf leaf : leaves) {
            arrays.add(
                switch (leaf) {
                  case OnHost _ -> uploaded.next();
                  case OnDevice(DeviceArray array) -> held.add(context.fetch(array));
                });
          }
          return new DeviceValue(shape, arrays);
        });
  }

  /** The value on the host. Arrays that lie on a device are copied. */
  public Literal toLiteral() {
    return Literal.assemble(shape, leaves.stream().map(Input::onHost).iterator());
  }

  long bytesToCopyTo(SharedDevice device) {
    return leaves.stream()
        .mapToLong(
            leaf ->
                switch (leaf) {
                  case OnHost(ArrayLiteral array) -> array.shape().byteSize();
                  case OnDevice(DeviceArray array) ->
                      array.device().equals(device) ? 0 : array.shape().byteSize();
                })
        .sum();
  }

  private static ArrayLiteral onHost(Leaf leaf) {
    return switch (leaf) {
      case OnHost(ArrayLiteral array) -> array;
      case OnDevice(DeviceArray array) -> {
        try (DeviceValue held = new DeviceValue(array.shape(), List.of(array.retain()));
            DeviceContext context = array.device().newContext()) {
          yield context.download(held).asArray();
        }
      }
    };
  }
}
