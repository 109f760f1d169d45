# Your own fine-tuning of Alpamayo 1.5.
version: 1
defaults: [alpamayo1_5]
model:
  model_type: alpamayo1_5_recipes_sft
  checkpoint_path: ~/models/alpamayo1_5_sft
