package dev.millrace.frontend.jax;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import com.google.flatbuffers.Table;
import dev.millrace.hlo.Interruption;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.IntFunction;

/**
 * A table of a FlatBuffer, whose fields are numbered in the order of their schema. An offset that
 * leaves the file throws {@link IndexOutOfBoundsException} or {@link IllegalArgumentException}.
 */
final class FlatTable extends Table {
  /** Tables may be shared, so a file's size does not bound what it takes to read it. */
  private static final long MAX_WORK = 1 << 26;

  private static final int WORK_PER_ELEMENT = 32;
  private static final int FIRST_FIELD = 4;

  private final MemorySegment file;
  private final AtomicLong work;

  private FlatTable(MemorySegment file, ByteBuffer buffer, int pointer, AtomicLong work) {
    this.file = file;
    this.work = work;
    __reset(__indirect(pointer, buffer), buffer);
  }

  static FlatTable root(MemorySegment file) {
    ByteBuffer buffer =
        file.isNative() ? file.asByteBuffer() : ByteBuffer.wrap(file.toArray(JAVA_BYTE));
    return new FlatTable(file, buffer.order(ByteOrder.LITTLE_ENDIAN), 0, new AtomicLong());
  }

  int byteField(int field) {
    return offset(field) == 0 ? 0 : bb.get(bb_pos + offset(field));
  }

  int shortField(int field) {
    return offset(field) == 0 ? 0 : bb.getChar(bb_pos + offset(field));
  }

  String string(int field) {
    return offset(field) == 0 ? "" : stringAt(bb_pos + offset(field));
  }

  FlatTable table(int field) {
    if (offset(field) == 0) {
      throw new IllegalArgumentException("a table is missing");
    }
    return tableAt(bb_pos + offset(field));
  }

  MemorySegment bytes(int field) {
    int offset = offset(field);
    return offset == 0 ? MemorySegment.NULL : file.asSlice(__vector(offset), __vector_len(offset));
  }

  List<Integer> shorts(int field) {
    return vector(field, Short.BYTES, at -> (int) bb.getChar(at));
  }

  List<Integer> ints(int field) {
    return vector(field, Integer.BYTES, bb::getInt);
  }

  List<String> strings(int field) {
    return vector(field, Integer.BYTES, this::stringAt);
  }

  List<FlatTable> tables(int field) {
    return vector(field, Integer.BYTES, this::tableAt);
  }

  /** Counts about a byte of heap for each unit. */
  void spend(long units) {
    Interruption.check();
    if (work.addAndGet(units) > MAX_WORK) {
      throw new MillraceException(
          Fault.TOO_LARGE,
          "the jax.export file describes its arguments and results in over " + MAX_WORK + " bytes");
    }
  }

  private int offset(int field) {
    return __offset(FIRST_FIELD + Short.BYTES * field);
  }

  private FlatTable tableAt(int pointer) {
    return new FlatTable(file, bb, pointer, work);
  }

  private String stringAt(int pointer) {
    int start = __indirect(pointer);
    spend(file.asSlice(start + Integer.BYTES, bb.getInt(start)).byteSize());
    return __string(pointer);
  }

  private <T> List<T> vector(int field, int width, IntFunction<T> element) {
    int offset = offset(field);
    if (offset == 0) {
      return List.of();
    }
    int start = __vector(offset);
    long count = file.asSlice(start, (long) __vector_len(offset) * width).byteSize() / width;
    spend(count * WORK_PER_ELEMENT);
    List<T> elements = new ArrayList<>();
    for (int i = 0; i < count; i++) {
      elements.add(element.apply(start + i * width));
    }
    return elements;
  }
}
