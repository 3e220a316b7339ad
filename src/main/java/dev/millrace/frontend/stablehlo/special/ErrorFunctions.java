package dev.millrace.frontend.stablehlo.special;

import dev.millrace.hlo.Attributes.Compare.Direction;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.ElementType;

/**
 * The complement and the inverse of {@code erf}, in f32 or f64. The coefficients are those that XLA
 * takes from Cephes and from Giles, so that a seeded normal sample is the one that JAX draws.
 */
public final class ErrorFunctions {
  private static final double[] ERFC32_NEAR = {
    0.02326819970068386,
    -0.1387039388740657,
    0.3687424674597105,
    -0.5824733027278666,
    0.6210004621745983,
    -0.4944515323274145,
    0.3404879937665872,
    -0.2741127028184656,
    0.5638259427386472
  };
  private static final double[] ERFC32_FAR = {
    -10.47766399936249,
    12.97719955372516,
    -7.495518717768503,
    2.921019019210786,
    -1.0152652792027,
    0.4218463358204948,
    -0.2820767439740514,
    0.5641895067754075
  };
  private static final double[] ERFC64_NEAR_NUMERATOR = {
    2.461969814735305e-10,
    0.5641895648310689,
    7.463210564422699,
    48.63719709856814,
    196.5208329560771,
    526.4451949954773,
    934.5285271719576,
    1027.5518868951572,
    557.5353353693994
  };
  private static final double[] ERFC64_NEAR_DENOMINATOR = {
    1.0,
    13.228195115474499,
    86.70721408859897,
    354.9377788878199,
    975.7085017432055,
    1823.9091668790973,
    2246.3376081871097,
    1656.6630919416134,
    557.5353408177277
  };
  private static final double[] ERFC64_FAR_NUMERATOR = {
    0.5641895835477551,
    1.275366707599781,
    5.019050422511805,
    6.160210979930536,
    7.4097426995044895,
    2.9788666537210022
  };
  private static final double[] ERFC64_FAR_DENOMINATOR = {
    1.0,
    2.2605286322011726,
    9.396035249380015,
    12.048953980809666,
    17.08144507475659,
    9.608968090632859,
    3.369076451000815
  };
  private static final double[] INVERSE32_CENTER = {
    2.81022636e-08,
    3.43273939e-07,
    -3.5233877e-06,
    -4.39150654e-06,
    0.00021858087,
    -0.00125372503,
    -0.00417768164,
    0.246640727,
    1.50140941
  };
  private static final double[] INVERSE32_TAIL = {
    -0.000200214257,
    0.000100950558,
    0.00134934322,
    -0.00367342844,
    0.00573950773,
    -0.0076224613,
    0.00943887047,
    1.00167406,
    2.83297682
  };
  private static final double[] INVERSE64_CENTER = {
    -3.64441206401782e-21,
    -1.6850591381820166e-19,
    1.28584807152564e-18,
    1.1157877678025181e-17,
    -1.333171662854621e-16,
    2.0972767875968562e-17,
    6.637638134358324e-15,
    -4.054566272975207e-14,
    -8.151934197605472e-14,
    2.6335093153082323e-12,
    -1.2975133253453532e-11,
    -5.415412054294628e-11,
    1.0512122733215323e-09,
    -4.112633980346984e-09,
    -2.9070369957882005e-08,
    4.2347877827932404e-07,
    -1.3654692000834679e-06,
    -1.3882523362786469e-05,
    0.00018673420803405714,
    -0.000740702534166267,
    -0.006033670871430149,
    0.24015818242558962,
    1.6536545626831027
  };
  private static final double[] INVERSE64_TAIL = {
    2.2137376921775787e-09,
    9.075656193888539e-08,
    -2.7517406297064545e-07,
    1.8239629214389228e-08,
    1.5027403968909828e-06,
    -4.013867526981546e-06,
    2.9234449089955446e-06,
    1.2475304481671779e-05,
    -4.7318229009055734e-05,
    6.828485145957318e-05,
    2.4031110387097894e-05,
    -0.0003550375203628475,
    0.0009532893797373805,
    -0.0016882755560235047,
    0.002491442096107851,
    -0.003751208507569241,
    0.005370914553590064,
    1.0052589676941592,
    3.0838856104922208
  };
  private static final double[] INVERSE64_FAR_TAIL = {
    -2.7109920616438573e-11,
    -2.555641816996525e-10,
    1.5076572693500548e-09,
    -3.789465440126737e-09,
    7.61570120807834e-09,
    -1.496002662714924e-08,
    2.914795345090108e-08,
    -6.771199775845234e-08,
    2.2900482228026655e-07,
    -9.9298272942317e-07,
    4.526062597223154e-06,
    -1.968177810553167e-05,
    7.599527703001776e-05,
    -0.00021503011930044477,
    -0.00013871931833623122,
    1.0103004648645344,
    4.849906401408584
  };

  private ErrorFunctions() {}

  public static Term erfc(Term x) {
    Term size = x.abs();
    Term bell = x.times(x).negated().apply(Opcode.EXPONENTIAL);
    Term tail = bell.times(scaledTail(size)).butWhere(bell.is(Direction.EQ, 0), 0);
    return size.is(Direction.LT, 1)
        .choose(
            x.number(1).minus(x.apply(Opcode.ERF)),
            x.is(Direction.LT, 0).choose(x.number(2).minus(tail), tail));
  }

  /** {@code erfc(x) * exp(x * x)}, from 1 up. */
  private static Term scaledTail(Term x) {
    if (x.type() == ElementType.F64) {
      return x.is(Direction.LT, 8)
          .choose(
              x.polynomial(ERFC64_NEAR_NUMERATOR).over(x.polynomial(ERFC64_NEAR_DENOMINATOR)),
              x.polynomial(ERFC64_FAR_NUMERATOR).over(x.polynomial(ERFC64_FAR_DENOMINATOR)));
    }
    Term y = x.times(x).under(1);
    return x.is(Direction.LT, 2)
        .choose(y.polynomial(ERFC32_NEAR), y.polynomial(ERFC32_FAR))
        .over(x);
  }

  public static Term erfInverse(Term x) {
    Term w = x.times(x.negated()).apply(Opcode.LOG_PLUS_ONE).negated();
    Term root = w.apply(Opcode.SQRT);
    Term ratio =
        x.type() == ElementType.F32
            ? w.is(Direction.LT, 5)
                .choose(
                    w.plus(-2.5).polynomial(INVERSE32_CENTER),
                    root.plus(-3).polynomial(INVERSE32_TAIL))
            : w.is(Direction.LT, 6.25)
                .choose(
                    w.plus(-3.125).polynomial(INVERSE64_CENTER),
                    w.is(Direction.LT, 16)
                        .choose(
                            root.plus(-3.25).polynomial(INVERSE64_TAIL),
                            root.plus(-5).polynomial(INVERSE64_FAR_TAIL)));
    return ratio.butWhere(x.abs().is(Direction.EQ, 1), Double.POSITIVE_INFINITY).times(x);
  }
}
