package dev.millrace.tensor.format;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.millrace.tensor.Literal;
import dev.millrace.tensor.Shape;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;

/**
 * A line with the shape, and then the raw bytes. It holds any value, and is the least that a client
 * can speak without knowing a signature.
 */
final class ShapedFormat {
  private static final int MAX_SHAPE_BYTES = 1 << 20;

  private ShapedFormat() {}

  static UncheckedValue read(InputStream in, ReadBudget budget) throws IOException {
    ByteArrayOutputStream line = new ByteArrayOutputStream();
    for (int next; (next = in.read()) != '\n'; line.write(next)) {
      if (next < 0 || line.size() == MAX_SHAPE_BYTES) {
        throw Refusals.unreadable(
            "the data must start with its shape, on a line of at most 1 MiB, such as f32[2,3]");
      }
      if (next == '(' || next == '[') {
        budget.chargeValue();
      }
    }
    Shape shape = ShapeText.parse(line.toString(US_ASCII));
    if (SizesWithinBounds.occurIn(shape)) {
      throw Refusals.invalid("the first line must give sizes, not bounds: " + shape);
    }
    return RawFormat.read(in, shape, budget);
  }

  static void write(Literal literal, OutputStream out) throws IOException {
    out.write((literal.shape() + "\n").getBytes(US_ASCII));
    RawFormat.write(literal, out);
  }
}
