apiVersion: v2
name: shop
description: A web shop, small enough to read in a minute
version: 1.0.0
