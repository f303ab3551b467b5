module.exports = {
  output: 'standalone',
  // No code imports loopscope, so the build would leave it out.
  outputFileTracingIncludes: { '/*': ['./node_modules/loopscope/**/*'] },
};
