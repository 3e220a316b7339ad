package dev.millrace.server.cluster.membership;

import static java.nio.charset.StandardCharsets.UTF_8;

import jakarta.servlet.ServletRequest;
import java.io.IOException;
import java.math.BigInteger;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.KeyStore;
import java.security.PrivateKey;
import java.security.cert.Certificate;
import java.security.cert.X509Certificate;
import java.security.spec.EdECPrivateKeySpec;
import java.security.spec.NamedParameterSpec;
import javax.crypto.SecretKeyFactory;
import javax.crypto.spec.PBEKeySpec;
import javax.net.ssl.SSLContext;
import org.apache.catalina.Globals;
import org.apache.hc.core5.ssl.SSLContexts;
import org.bouncycastle.asn1.DERGeneralizedTime;
import org.bouncycastle.asn1.DERUTCTime;
import org.bouncycastle.asn1.x500.X500Name;
import org.bouncycastle.asn1.x509.SubjectPublicKeyInfo;
import org.bouncycastle.asn1.x509.Time;
import org.bouncycastle.cert.X509v3CertificateBuilder;
import org.bouncycastle.cert.jcajce.JcaX509CertificateConverter;
import org.bouncycastle.crypto.params.Ed25519PrivateKeyParameters;
import org.bouncycastle.crypto.util.SubjectPublicKeyInfoFactory;
import org.bouncycastle.operator.OperatorCreationException;
import org.bouncycastle.operator.jcajce.JcaContentSignerBuilder;

/**
 * The one key pair of a cluster, which each pod derives from the secret and the cluster's name.
 * Both ends of a connection must show it, and trust nothing else. The secret itself never travels.
 */
public final class ClusterKey {
  static final String ALIAS = "pod";
  static final String PROTOCOL = "TLSv1.3";

  /** The key store is only ever in memory. */
  static final String PASSWORD = "unused";

  private static final String ALGORITHM = "Ed25519";
  private static final int SEED_BITS = 256;

  /** Anyone can see the public key, and so try out secrets; this makes each try slow. */
  private static final int ITERATIONS = 100_000;

  private final X509Certificate certificate;
  private final KeyStore keys;
  private final KeyStore trusted;
  private final SSLContext context;

  ClusterKey(String clusterName, String secret) {
    try {
      Ed25519PrivateKeyParameters seed = new Ed25519PrivateKeyParameters(seed(clusterName, secret));
      PrivateKey key =
          KeyFactory.getInstance(ALGORITHM)
              .generatePrivate(
                  new EdECPrivateKeySpec(NamedParameterSpec.ED25519, seed.getEncoded()));
      certificate =
          certify(
              SubjectPublicKeyInfoFactory.createSubjectPublicKeyInfo(seed.generatePublicKey()),
              key);
      keys = emptyStore();
      keys.setKeyEntry(ALIAS, key, PASSWORD.toCharArray(), new Certificate[] {certificate});
      trusted = emptyStore();
      trusted.setCertificateEntry(ALIAS, certificate);
      context =
          SSLContexts.custom()
              .setProtocol(PROTOCOL)
              .loadKeyMaterial(keys, PASSWORD.toCharArray())
              .loadTrustMaterial(trusted, null)
              .build();
    } catch (GeneralSecurityException | IOException | OperatorCreationException e) {
      throw new IllegalStateException("this JDK lacks Ed25519 or TLS 1.3", e);
    }
  }

  /** Whether the other end of a request's connection has proved that it has the secret. */
  public boolean isFromPod(ServletRequest request) {
    return request.getAttribute(Globals.CERTIFICATES_ATTR) instanceof X509Certificate[] chain
        && chain.length > 0
        && chain[0].equals(certificate);
  }

  KeyStore keys() {
    return keys;
  }

  KeyStore trusted() {
    return trusted;
  }

  SSLContext context() {
    return context;
  }

  private static byte[] seed(String clusterName, String secret) throws GeneralSecurityException {
    byte[] salt = ("millrace cluster " + clusterName).getBytes(UTF_8);
    return SecretKeyFactory.getInstance("PBKDF2WithHmacSHA256")
        .generateSecret(new PBEKeySpec(secret.toCharArray(), salt, ITERATIONS, SEED_BITS))
        .getEncoded();
  }

  /** Ed25519 signs without randomness, so every pod arrives at the same certificate. */
  private static X509Certificate certify(SubjectPublicKeyInfo subject, PrivateKey key)
      throws GeneralSecurityException, OperatorCreationException {
    X500Name name = new X500Name("CN=Millrace pod");
    Time from = new Time(new DERUTCTime("700101000000Z"));
    Time forEver = new Time(new DERGeneralizedTime("99991231235959Z"));
    return new JcaX509CertificateConverter()
        .getCertificate(
            new X509v3CertificateBuilder(name, BigInteger.ONE, from, forEver, name, subject)
                .build(new JcaContentSignerBuilder(ALGORITHM).build(key)));
  }

  private static KeyStore emptyStore() throws GeneralSecurityException, IOException {
    KeyStore store = KeyStore.getInstance("PKCS12");
    store.load(null, null);
    return store;
  }
}
