// Stan has no discrete parameters, so gamma and q are marginalized, then drawn from their full conditionals.
data {
  int<lower=1> n;
  int<lower=1> p;
  matrix[n, p] X;
  vector[n] y;
  real<lower=0> tau0;
  real<lower=tau0> tau1;
  real<lower=0, upper=1> alpha;
  real<lower=0> a;
  real<lower=0> b;
  real<lower=0> s;
}
parameters {
  real intercept;  // flat prior
  vector[p] beta;
  real<lower=0> sigma2;
}
model {
  real sigma = sqrt(sigma2);
  sigma2 ~ inv_gamma(a, b);
  for (j in 1:p) {
    target += log_mix(alpha, normal_lpdf(beta[j] | 0, sigma * tau1), normal_lpdf(beta[j] | 0, sigma * tau0));
  }
  y ~ normal(intercept + X * beta, sigma);
}
generated quantities {
  array[p] int gamma;
  vector[p] q;
  for (j in 1:p) {
    real log_ratio = normal_lpdf(beta[j] | 0, sqrt(sigma2) * tau1) - normal_lpdf(beta[j] | 0, sqrt(sigma2) * tau0);
    gamma[j] = bernoulli_logit_rng(logit(alpha) + log_ratio);
    q[j] = beta_rng(s * alpha + gamma[j], s * (1 - alpha) + 1 - gamma[j]);
  }
}
