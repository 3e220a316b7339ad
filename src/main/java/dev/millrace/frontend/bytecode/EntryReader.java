package dev.millrace.frontend.bytecode;

import dev.millrace.frontend.mlir.Attribute;
import dev.millrace.frontend.mlir.SourceLocation;
import dev.millrace.frontend.mlir.Type;
import dev.millrace.hlo.HloException;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.FloatFormat;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;

/** The pieces that dialects and operations are encoded in. */
record EntryReader(
    ByteCursor bytes, ArtifactEntries entries, Artifact artifact, Allowance allowance) {
  long unsigned() {
    return bytes.unsigned();
  }

  long signed() {
    return bytes.signed();
  }

  /** Which kind of type or attribute follows. */
  int code() {
    return Math.clamp(unsigned(), -1, Integer.MAX_VALUE);
  }

  String string() {
    return artifact.string(bytes, unsigned());
  }

  Attribute attribute() {
    return entries.attribute(bytes, unsigned());
  }

  Optional<Attribute> optionalAttribute() {
    ByteCursor.Flagged index = bytes.flagged();
    return index.flag() ? Optional.of(entries.attribute(bytes, index.value())) : Optional.empty();
  }

  Type type() {
    return entries.type(bytes, unsigned());
  }

  SourceLocation location() {
    return entries.location(bytes, unsigned());
  }

  <T> List<T> list(Supplier<T> element) {
    return list(unsigned(), element);
  }

  <T> List<T> list(long length, Supplier<T> element) {
    List<T> elements = new ArrayList<>();
    for (int left = allowance.count(bytes, length); left > 0; left--) {
      elements.add(element.get());
    }
    return elements;
  }

  String text() {
    if (attribute() instanceof Attribute.Text(String value)) {
      return value;
    }
    throw bytes.damaged("expected a string");
  }

  Map<String, Attribute> fields() {
    if (attribute() instanceof Attribute.Dictionary(Map<String, Attribute> fields)) {
      return fields;
    }
    throw bytes.damaged("expected a dictionary");
  }

  Attribute array() {
    return new Attribute.Array(list(this::attribute));
  }

  Attribute integers() {
    return Attribute.Array.ofIntegers(list(this::signed));
  }

  Attribute dictionary() {
    Map<String, Attribute> fields = new HashMap<>();
    list(() -> Map.entry(text(), attribute()))
        .forEach(it -> fields.put(it.getKey(), it.getValue()));
    return new Attribute.Dictionary(fields);
  }

  /** The case of an enum whose values count from zero. */
  Attribute oneOf(String... cases) {
    return new Attribute.Text(cases[bytes.index(unsigned(), cases.length, "case")]);
  }

  /** A type, and then an integer or a float of it. */
  Attribute number() {
    Type given = type();
    if (!(given instanceof Type.Scalar(ElementType type)) || type.isComplex()) {
      return new Attribute.Opaque("a number of the type " + given);
    }
    long bits = type.wrap(type.bits() <= Byte.SIZE ? bytes.nextByte() : signed());
    if (type.isFloat()) {
      return new Attribute.Real(FloatFormat.decode(type, bits));
    }
    return type == ElementType.PRED ? new Attribute.Bool(bits != 0) : new Attribute.Int(bits, type);
  }

  /** A tensor's type and its elements, which are not copied. */
  Attribute dense() {
    Type type = type();
    MemorySegment data = bytes.blob();
    if (!(type instanceof Type.Tensor tensor)) {
      return new Attribute.Opaque("elements of the type " + type);
    }
    return Attribute.Dense.ofBytes(tensor, data)
        .orElseThrow(() -> bytes.damaged(data.byteSize() + " bytes are given for " + tensor));
  }

  Type tensor(List<Long> bounds) {
    List<Long> sizes = list(this::signed);
    if (sizes.size() > Type.Tensor.MAX_RANK) {
      throw new HloException(
          Fault.TOO_LARGE, "a tensor has more than " + Type.Tensor.MAX_RANK + " dimensions", 0, 0);
    }
    if (!bounds.isEmpty() && bounds.size() != sizes.size()) {
      throw bytes.damaged("a tensor's bounds do not fit its rank");
    }
    for (List<Long> numbers : List.of(sizes, bounds)) {
      if (numbers.stream().anyMatch(size -> size < 0 && size != Type.Tensor.DYNAMIC)) {
        throw bytes.damaged("a tensor has a negative size");
      }
    }
    return switch (type()) {
      case Type.Scalar(ElementType element) -> new Type.Tensor(element, sizes, bounds);
      case Type.Other refused -> refused;
      default -> throw bytes.damaged("a tensor's elements are not numbers");
    };
  }

  Type complex() {
    return switch (type()) {
      case Type.Scalar(ElementType part) when part == ElementType.F32 ->
          new Type.Scalar(ElementType.C64);
      case Type.Scalar(ElementType part) when part == ElementType.F64 ->
          new Type.Scalar(ElementType.C128);
      case Type.Scalar(ElementType part) -> new Type.Other("complex<" + part + ">");
      default -> new Type.Other("complex");
    };
  }

  Type function() {
    return new Type.Signature(list(this::type), list(this::type));
  }
}
