package dev.millrace.frontend.proto;

import static com.google.protobuf.WireFormat.WIRETYPE_LENGTH_DELIMITED;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import com.google.protobuf.CodedInputStream;
import com.google.protobuf.MessageLite;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.Interruption;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.format.SegmentInput;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.function.Consumer;

/** Takes messages apart, so that the fields which hold constants never come onto the heap. */
final class Messages {
  private static final int BUFFER_BYTES = 256;
  private static final long MAX_DESCRIPTION_BYTES = 16 << 20;

  private Messages() {}

  /** Gives each value of one field to {@code bulk} where it lies, and parses the others. */
  static void split(
      MemorySegment message, int field, Consumer<MemorySegment> bulk, MessageLite.Builder rest) {
    long[] parsed = {0};
    walk(
        message,
        field,
        bulk,
        other -> {
          parsed[0] += other.byteSize();
          if (parsed[0] > MAX_DESCRIPTION_BYTES) {
            throw new MillraceException(
                Fault.TOO_LARGE,
                "a message of the proto has more than %d bytes besides its constants"
                    .formatted(MAX_DESCRIPTION_BYTES));
          }
          rest.mergeFrom(other.toArray(JAVA_BYTE));
        });
  }

  /** The same, where the other fields are of no use. */
  static void select(MemorySegment message, int field, Consumer<MemorySegment> bulk) {
    walk(message, field, bulk, _ -> {});
  }

  static int toInt(long value) {
    if (value != (int) value) {
      throw invalid(value + " is too large for a dimension's number or an id");
    }
    return (int) value;
  }

  static List<Integer> toInts(List<Long> values) {
    return values.stream().map(Messages::toInt).toList();
  }

  static MillraceException invalid(String message) {
    return new MillraceException(Fault.HLO_INVALID, message);
  }

  static MillraceException unsupported(String feature) {
    return new MillraceException(Fault.UNSUPPORTED, "not supported: " + feature);
  }

  private interface FieldRun {
    void accept(MemorySegment fields) throws IOException;
  }

  private static void walk(
      MemorySegment message, int field, Consumer<MemorySegment> bulk, FieldRun others) {
    CodedInputStream in = CodedInputStream.newInstance(new SegmentInput(message), BUFFER_BYTES);
    try {
      long runStart = 0;
      while (!in.isAtEnd()) {
        Interruption.check();
        long fieldStart = in.getTotalBytesRead();
        int tag = in.readTag();
        if (tag != (field << 3 | WIRETYPE_LENGTH_DELIMITED)) {
          in.skipField(tag);
          continue;
        }
        int length = in.readRawVarint32();
        in.skipRawBytes(length);
        if (fieldStart > runStart) {
          others.accept(message.asSlice(runStart, fieldStart - runStart));
        }
        runStart = in.getTotalBytesRead();
        bulk.accept(message.asSlice(runStart - length, length));
      }
      others.accept(message.asSlice(runStart));
    } catch (IOException e) {
      throw new HloException(
          Fault.HLO_SYNTAX, "the HLO proto is cut off or damaged: " + e.getMessage(), 0, 0);
    }
  }
}
