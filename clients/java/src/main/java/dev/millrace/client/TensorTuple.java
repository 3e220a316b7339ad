package dev.millrace.client;

import static java.util.stream.Collectors.joining;

import java.util.List;

/** Values that go to one parameter or one infeed together. Tuples nest. */
public record TensorTuple(List<HostValue> elements) implements HostValue {
  public TensorTuple {
    elements = List.copyOf(elements);
  }

  public static TensorTuple of(HostValue... elements) {
    return new TensorTuple(List.of(elements));
  }

  @Override
  public String shape() {
    return elements.stream().map(HostValue::shape).collect(joining(", ", "(", ")"));
  }

  @Override
  public List<Tensor> tensors() {
    return elements.stream().flatMap(element -> element.tensors().stream()).toList();
  }
}
