package dev.millrace.backend.cpu.gemm.machine;

import static dev.millrace.backend.cpu.x86.Gpr.R8;
import static dev.millrace.backend.cpu.x86.Gpr.RAX;
import static dev.millrace.backend.cpu.x86.Gpr.RCX;
import static dev.millrace.backend.cpu.x86.Gpr.RDI;
import static dev.millrace.backend.cpu.x86.Gpr.RDX;
import static dev.millrace.backend.cpu.x86.Gpr.RSI;
import static dev.millrace.backend.cpu.x86.Gpr.RSP;
import static dev.millrace.backend.cpu.x86.Mnemonic.MOV;
import static dev.millrace.backend.cpu.x86.Mnemonic.VADDPS;
import static dev.millrace.backend.cpu.x86.Mnemonic.VFMADD231PS;
import static dev.millrace.backend.cpu.x86.Mnemonic.VMOVUPS;
import static dev.millrace.backend.cpu.x86.Mnemonic.VSUBPS;
import static dev.millrace.backend.cpu.x86.Mnemonic.VXORPS;
import static dev.millrace.backend.cpu.x86.Mnemonic.XOR;

import dev.millrace.backend.cpu.gemm.MicroKernels;
import dev.millrace.backend.cpu.gemm.TransformShape;
import dev.millrace.backend.cpu.x86.Address;
import dev.millrace.backend.cpu.x86.Assembler;
import dev.millrace.backend.cpu.x86.CodeUnit;
import dev.millrace.backend.cpu.x86.Loops;
import dev.millrace.backend.cpu.x86.NativeFunction;
import dev.millrace.backend.cpu.x86.Operand;
import dev.millrace.backend.cpu.x86.Vec;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.function.IntFunction;
import java.util.function.ObjIntConsumer;
import java.util.stream.IntStream;

/** A {@link MicroKernels.Transform} as a function. */
final class TransformCode {
  private final Assembler code;
  private final TransformShape shape;
  private final int vectorBytes;
  private final int from;
  private final int to;

  // Registers: a row or column of the tile, a result, the check, zero, then coefficients.
  private final Vec result;
  private final Vec check;
  private final Vec zero;
  private final List<Double> held = new ArrayList<>();

  private TransformCode(Assembler code, TransformShape shape) {
    this.code = code;
    this.shape = shape;
    this.vectorBytes = code.isa().vectorBytes();
    this.from = shape.from();
    this.to = shape.to();
    this.result = vector(from);
    this.check = vector(from + 1);
    this.zero = vector(from + 2);
  }

  static NativeFunction function(CodeUnit unit, TransformShape shape) {
    return unit.function(shape, code -> new TransformCode(code, shape).emit());
  }

  private void emit() {
    code.enter(from * to * vectorBytes);
    IntStream.range(0, from * to)
        .mapToDouble(i -> shape.coefficient(i / from, i % from))
        .filter(value -> value != 0 && Math.abs(value) != 1)
        .distinct()
        .limit(code.isa().vectorRegisters() - from - 3L)
        .forEach(
            value -> {
              code.emit(VMOVUPS, vector(from + 3 + held.size()), inMemory(value));
              held.add(value);
            });
    if (shape.back()) {
      code.emit(VMOVUPS, check, Address.at(RDX, 0));
      code.emit(VXORPS, zero, zero, zero);
    }
    code.emit(XOR, R8, R8);
    Loops.repeat(
        code,
        RCX,
        shape.features() * Float.BYTES / vectorBytes,
        () -> {
          transformVector();
          Loops.advance(code, R8, vectorBytes);
          Loops.advance(code, RSI, vectorBytes);
        });
    if (shape.back()) {
      code.emit(VMOVUPS, Address.at(RDX, 0), check);
    }
    code.leave();
  }

  /** Down each column into the stack, and then along each row. */
  private void transformVector() {
    for (int x = 0; x < from; x++) {
      int column = x;
      combine(
          row -> shape.back() ? point(row * from + column) : pixel(row * from + column),
          (value, row) -> code.emit(VMOVUPS, between(row, column), value));
    }
    for (int y = 0; y < to; y++) {
      int row = y;
      combine(
          column -> between(row, column),
          (value, column) -> {
            code.emit(
                VMOVUPS, shape.back() ? pixel(row * to + column) : point(row * to + column), value);
            if (shape.back()) {
              code.emit(VFMADD231PS, check, zero, value);
            }
          });
    }
  }

  private void combine(IntFunction<Address> sources, ObjIntConsumer<Vec> sink) {
    for (int i = 0; i < from; i++) {
      code.emit(VMOVUPS, vector(i), sources.apply(i));
    }
    for (int i = 0; i < to; i++) {
      int row = i;
      // Each row has a coefficient of 1, whose term starts the sum.
      List<Integer> terms =
          IntStream.range(0, from)
              .filter(term -> shape.coefficient(row, term) != 0)
              .boxed()
              .sorted(Comparator.comparingDouble(term -> shape.coefficient(row, term) == 1 ? 0 : 1))
              .toList();
      code.emit(VMOVUPS, result, vector(terms.getFirst()));
      for (int term : terms.subList(1, terms.size())) {
        double factor = shape.coefficient(row, term);
        if (Math.abs(factor) == 1) {
          code.emit(factor > 0 ? VADDPS : VSUBPS, result, result, vector(term));
        } else {
          code.emit(VFMADD231PS, result, vector(term), operand(factor));
        }
      }
      sink.accept(result, row);
    }
  }

  private Operand operand(double value) {
    return held.contains(value) ? vector(from + 3 + held.indexOf(value)) : inMemory(value);
  }

  private Address inMemory(double value) {
    int[] words = new int[vectorBytes / Float.BYTES];
    Arrays.fill(words, Float.floatToRawIntBits((float) value));
    return code.constantWords(words);
  }

  private Address pixel(int number) {
    code.emit(MOV, RAX, Address.at(RDI, (long) Long.BYTES * number));
    return Address.at(RAX, R8, 1, 0);
  }

  private Address point(int number) {
    return Address.at(RSI, number * shape.pointBytes());
  }

  private Address between(int row, int column) {
    return Address.at(RSP, (long) (row * from + column) * vectorBytes);
  }

  private Vec vector(int number) {
    return new Vec(number, vectorBytes);
  }
}
