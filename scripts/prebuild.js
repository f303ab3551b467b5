// Compiles the addon that ships in the package, into prebuilds/.
const path = require('node:path');
const prebuildify = require('prebuildify');
const { preferLocalHeaders } = require('./headers.js');

preferLocalHeaders();
process.env.GYP_DEFINES = `${process.env.GYP_DEFINES ?? ''} prebuilt=true`;
process.env.JOBS = 'max';
process.env.npm_config_loglevel = 'error';

const options = {
  cwd: path.dirname(__dirname),
  targets: [process.versions.node],
  napi: true,
  strip: true,
  tagLibc: process.platform === 'linux',
};
prebuildify(options, (error) => {
  if (error) throw error;
});
